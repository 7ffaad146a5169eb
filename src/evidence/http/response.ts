import {
  type Failure,
  type Limits,
  type Outcome,
  type Reason,
  type ResponseFacts,
  reasonOfStatus,
} from '../../model/attempt.js';
import type { HeaderMap } from '../../model/span-view.js';
import { readBodyQuota, readBodyWait } from '../limits/body-wait.js';
import { readLimits, withoutMistakenWait } from '../limits/limit-headers.js';
import {
  ERROR_CODE_HEADERS,
  OUT_OF_CREDIT,
  OUT_OF_PLAN,
  PASSING_REFUSALS,
  PROXY_LOST_REPLY,
  ROUTERS_THAT_GIVE_UP,
  SHOULD_RETRY_HEADERS,
} from '../providers/answers.js';
import { isJsonObject } from './body-fields.js';
import { createdBy, type KeyedWrite } from './created-resource.js';
import { roleOf } from './header-roles.js';
import { failureOf, outcomeOfStatus } from './outcome.js';
import { checkRefusal } from './refusal-check.js';
import { judgeSuccess } from './success-body.js';

export interface ObservedResponse {
  status: number | undefined;
  headers: HeaderMap;
  /** `headers` is everything that was received. */
  headersComplete: boolean;
  receivedAt: number;
  /** The request is still in flight. */
  open: boolean;
  /** `undefined` when it was not captured. */
  sent: boolean | undefined;
  /** The caller did not get a body that it was waiting for. `undefined` when that was not captured. */
  cut: boolean | undefined;
  errorText: string;
  /** The start of the body, if it was captured, and who sent it. */
  body: { text: string; isWhole: boolean; upstream: string } | undefined;
}

/** What a request says about how to read its answer. */
export interface OutcomeGuide {
  /** Statuses that mean something else at this provider. */
  byStatus: Readonly<Record<string, Outcome>> | undefined;
  /** Only such a write has its answer searched for what it created. */
  keyedWrite: KeyedWrite | undefined;
}

/** APIs give these statuses for all kinds of refusal, so the body knows better. */
const VAGUE_REASONS: ReadonlySet<Reason | undefined> = new Set(['invalid', 'forbidden', 'rejected'] as const);

function wasReplayed(headers: HeaderMap): boolean {
  for (const name of headers.keys())
    if (roleOf(name).marksReplay && headers.get(name)?.toLowerCase() !== 'false') return true;
  return false;
}

/** `undefined` unless the upstream says that its refusal will pass. */
function passingRefusal({ headers, body }: ObservedResponse): { reason?: Reason } | undefined {
  const text = `${ERROR_CODE_HEADERS.map((name) => headers.get(name) ?? '').join(' ')} ${body?.text ?? ''}`;
  const known = PASSING_REFUSALS.find(({ words }) => words.test(text));
  return known ?? (SHOULD_RETRY_HEADERS.some((name) => headers.get(name) === 'true') ? {} : undefined);
}

/** Whether a 503 comes from a proxy that had passed the request on. */
function proxyLostReply({ headers, body }: ObservedResponse): boolean {
  const text = body?.text ?? '';
  if (PROXY_LOST_REPLY.some((proxy) => proxy.body.test(text))) return true;
  // A router writes neither JSON nor a wait, so those are the application's own refusal.
  if (isJsonObject(text) || headers.get('retry-after') !== undefined) return false;
  return ROUTERS_THAT_GIVE_UP.some(
    ({ host, via, unless }) =>
      (host.test(body?.upstream ?? '') || via.test(headers.get('via') ?? '')) && !unless.test(text),
  );
}

/** A wait header beats the body, whose unit is less certain. */
function limitsOf({ status = 0, headers, receivedAt, body }: ObservedResponse): Limits | undefined {
  const limits = withoutMistakenWait(readLimits(headers, receivedAt));
  if (status < 400 || !body || limits?.waitMs !== undefined || limits?.waitFault) return limits;
  const waitMs = readBodyWait(body.text);
  return waitMs === undefined ? (limits ?? readBodyQuota(body.text, receivedAt)) : { ...limits, waitMs };
}

/** A caller that saw a 2xx and dropped the body on purpose knows the outcome, so an abort is no cut. */
function wasCut({ cut, errorText }: ObservedResponse): boolean {
  if (cut !== undefined) return cut;
  const failure = failureOf(errorText);
  return failure === 'reset' || failure === 'timeout';
}

function unanswered({ open, sent, errorText }: ObservedResponse): [ResponseFacts['outcome'], Failure | undefined] {
  if (open) return ['pending', undefined];
  if (sent === false) return ['not_sent', 'connect'];
  const failure = failureOf(errorText);
  if (failure !== 'connect') return ['unknown', failure];
  return sent ? ['unknown', 'error'] : ['not_sent', 'connect'];
}

export function describeResponse(response: ObservedResponse, guide: OutcomeGuide | undefined): ResponseFacts {
  const { status, headers, body } = response;
  if (status === undefined) {
    const [outcome, reason] = unanswered(response);
    return {
      outcome,
      status,
      reason,
      limits: undefined,
      headersSeen: false,
      replayed: false,
      declined: false,
      transient: false,
      outOfCredit: false,
      refusal: undefined,
      result: undefined,
    };
  }

  let outcome = guide?.byStatus?.[status] ?? outcomeOfStatus(status);
  let reason = reasonOfStatus(status);
  if (outcome === 'succeeded' && wasCut(response)) [outcome, reason] = ['unknown', 'cut'];
  if (status === 503 && proxyLostReply(response)) [outcome, reason] = ['unknown', 'reset'];
  const verdict = outcome === 'succeeded' && body ? judgeSuccess(body.text, body.isWhole) : undefined;
  if (verdict === 'in-doubt') [outcome, reason] = ['unknown', 'server-error'];
  const passing = outcome === 'refused' ? passingRefusal(response) : undefined;
  if (passing?.reason && VAGUE_REASONS.has(reason)) reason = passing.reason;
  const limits = limitsOf(response);
  return {
    outcome,
    status,
    reason,
    limits,
    headersSeen: response.headersComplete || limits !== undefined,
    replayed: wasReplayed(headers),
    declined: verdict === 'declined',
    transient: passing !== undefined,
    outOfCredit: status === 429 && [OUT_OF_CREDIT, OUT_OF_PLAN].some((words) => words.test(body?.text ?? '')),
    refusal:
      body && status >= 400
        ? checkRefusal({
            status,
            upstream: body.upstream,
            contentType: headers.get('content-type')?.toLowerCase() ?? '',
            hasRetryAfter: limits?.retryAfter === true && !limits.waitFault,
            body: body.text,
            isWhole: body.isWhole,
          })
        : undefined,
    result: guide?.keyedWrite && outcome === 'succeeded' ? createdBy(guide.keyedWrite, response) : undefined,
  };
}
