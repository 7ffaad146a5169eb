// The answers that the drill gives in place of an upstream's.

export interface Reply {
  status: number;
  statusText: string;
  headers: Record<string, string>;
  body: string | Buffer;
}

function reply(status: number, statusText: string, detail: string, extra: Record<string, string> = {}): Reply {
  // SDKs look for a message in one or the other place, and some fail on a body that is not JSON.
  const body = JSON.stringify({ message: detail, error: { message: detail } });
  const headers = { 'content-type': 'application/json', 'content-length': String(body.length), ...extra };
  return { status, statusText, headers, body };
}

const LOST = 'retry-audit drill lost this reply';

export const SERVER_ERRORS = {
  '500': reply(500, 'Internal Server Error', LOST),
  '502': reply(502, 'Bad Gateway', LOST),
};
export const GATEWAY_TIMEOUT = reply(504, 'Gateway Timeout', LOST);

export function tooManyRequests(waitSeconds: number): Reply {
  return reply(429, 'Too Many Requests', 'retry-audit drill refused this request', {
    'retry-after': String(waitSeconds),
  });
}

export function ownRefusal(status: number, cause: string): Reply {
  return reply(status, 'Refused', `retry-audit drill did not forward this request: ${cause}`);
}

export function networkError(message: string, code: string, name = 'Error'): Error {
  return Object.assign(new Error(message), { code, name });
}
