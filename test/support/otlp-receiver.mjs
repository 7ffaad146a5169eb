import { startUpstream } from './upstream.mjs';

export function attributesOf(holder) {
  return Object.fromEntries((holder.attributes ?? []).map(({ key, value }) => [key, Object.values(value)[0]]));
}

export function spansIn({ resourceSpans = [] }) {
  return resourceSpans.flatMap((resource) => resource.scopeSpans).flatMap((scope) => scope.spans);
}

export function findingEventsIn(spans) {
  return spans.flatMap((span) => span.events ?? []).filter((event) => event.name === 'retry_audit.finding');
}

/** Takes OTLP/HTTP with JSON bodies. */
export async function startOtlpReceiver() {
  const { url, received } = await startUpstream();
  const requests = () => received.filter((request) => request.url === '/v1/traces').map(({ body }) => JSON.parse(body));
  return { url, requests, spans: () => requests().flatMap(spansIn) };
}
