// `node --import retry-audit/register`: adds the processor to the tracing that something else sets up.
import { trace } from '@opentelemetry/api';
import { patchMethod } from './capture/patch.js';
import { SENTRY_GLOBAL } from './capture/sentry.js';
import { optionsFromEnvironment } from './cli/register-environment.js';
import { flushOnSigterm } from './hosts/processor/flush-on-sigterm.js';
import { warnNotAttached } from './hosts/processor/not-attached.js';
import { isDisabled, RetryAuditProcessor } from './hosts/processor/processor.js';
import { attachToSentry, INTEGRATION_NAME, SENTRY_IS_NOT_TRACING } from './hosts/processor/sentry/attach.js';
import {
  isTracing,
  type SentryCarrier,
  type SentryClient,
  type SentryScope,
  type SentryState,
} from './hosts/processor/sentry/internals.js';
import { causeOf } from './model/input-error.js';

/** Where every copy of the API keeps the global tracer provider. */
const API_REGISTRY = Symbol.for('opentelemetry.js.api.1');
const POLL_MS = 100;
const PATIENCE_MS = 10_000;
const SENTRY_FLUSH_MS = 2000;
const BY_HAND = 'Add `new RetryAuditProcessor()` to its span processors instead.';
const NO_PROVIDER =
  'no OpenTelemetry tracer provider was registered. Load your SDK too, as with `--require @opentelemetry/auto-instrumentations-node/register`. ' +
  'To check a test suite, which needs no SDK, run `npx retry-audit drill -- npm test` instead.';

interface ProviderInternals {
  getDelegate?(): ProviderInternals;
  forceFlush(): Promise<void>;
  /** SDK 2 and 3. */
  _activeSpanProcessor?: { _spanProcessors?: unknown };
  /** SDK 1. */
  activeSpanProcessor?: { _spanProcessors?: unknown };
}

let hasMetProvider = false;
let isAttached = false;
let whyNot = NO_PROVIDER;
const flushes: (() => PromiseLike<unknown>)[] = [];

const isNamed = (name: string) => (value: object) => value.constructor.name === name;

function attached(processor: RetryAuditProcessor, flush: () => PromiseLike<unknown>): void {
  isAttached = true;
  // The processor first: the findings that it settles may go out through the host.
  flushes.push(() => Promise.all([processor.shutdown(), flush()]));
  if (flushes.length === 1) flushOnSigterm(() => Promise.all(flushes.map((each) => each())));
}

/** No SDK since 2.0 has a public way to add a processor to a provider that exists, so its own list is used. */
function tryProvider(): void {
  if (hasMetProvider) return;
  try {
    const registered = trace.getTracerProvider() as unknown as ProviderInternals;
    const provider = registered.getDelegate?.() ?? registered;
    if (isNamed('NoopTracerProvider')(provider)) return;
    hasMetProvider = true;
    // Sentry's spans come through its client.
    if (isNamed('SentryTracerProvider')(provider)) return;
    const processors = (provider._activeSpanProcessor ?? provider.activeSpanProcessor)?._spanProcessors;
    if (!Array.isArray(processors)) throw new Error(`the tracer provider is not one that it knows. ${BY_HAND}`);
    if (processors.some(isNamed('SentrySpanProcessor'))) return;
    isAttached = true;
    if (processors.some(isNamed(RetryAuditProcessor.name))) return;
    const processor = new RetryAuditProcessor(optionsFromEnvironment());
    processors.unshift(processor);
    attached(processor, () => provider.forceFlush());
  } catch (error) {
    hasMetProvider = true;
    warnNotAttached(causeOf(error));
  }
}

function trySentry(client: SentryClient): void {
  try {
    if (!isTracing(client)) whyNot = SENTRY_IS_NOT_TRACING;
    else if (client.getIntegrationByName(INTEGRATION_NAME)) isAttached = true;
    else attached(attachToSentry(client, optionsFromEnvironment()), () => client.flush(SENTRY_FLUSH_MS));
  } catch (error) {
    warnNotAttached(causeOf(error));
  }
}

/** Calls `use` with the property's value, now or when it is first assigned. It is an ordinary property after that. */
function whenSet<Value>(holder: object, key: PropertyKey, use: (value: Value) => void): void {
  const present = Reflect.get(holder, key) as Value | undefined;
  if (present) {
    use(present);
    return;
  }
  Reflect.defineProperty(holder, key, {
    configurable: true,
    set(value: Value) {
      Object.defineProperty(holder, key, { value, configurable: true, enumerable: true, writable: true });
      if (value) use(value);
    },
  });
}

/** The SDK may be loaded after this module, and through another copy of the API: since 1.10, `import` has its own. */
function waitForProvider(): void {
  whenSet<object>(globalThis, API_REGISTRY, (registry) =>
    whenSet<object>(registry, 'trace', (proxy) => patchMethod(proxy, 'setDelegate', { after: tryProvider })),
  );
}

/** `Sentry.init` puts its client on the default scope, and then has it set up its integrations. */
function waitForSentry(): void {
  const onScope = (scope: SentryScope) => {
    const present = scope.getClient();
    if (present) trySentry(present);
    patchMethod(scope, 'setClient', {
      after: (_, [client]) => client && patchMethod<SentryClient>(client, 'init', { after: trySentry }),
    });
  };
  whenSet<SentryCarrier>(globalThis, SENTRY_GLOBAL, (carrier) =>
    whenSet<string>(carrier, 'version', (version) =>
      whenSet<SentryState>(carrier, version, (state) => whenSet(state, 'defaultCurrentScope', onScope)),
    ),
  );
}

function warnUnlessAttachedInTime(): void {
  const warnIfWaiting = () => isAttached || warnNotAttached(whyNot);
  // In case an API registers its provider in some other way.
  const poll = setInterval(() => {
    tryProvider();
    if (!isAttached && performance.now() < PATIENCE_MS) return;
    clearInterval(poll);
    warnIfWaiting();
  }, POLL_MS).unref();
  process.once('exit', warnIfWaiting);
}

if (!isDisabled()) {
  waitForSentry();
  tryProvider();
  if (!hasMetProvider) waitForProvider();
  if (!isAttached) warnUnlessAttachedInTime();
}
