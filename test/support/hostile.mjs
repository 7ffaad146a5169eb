import { clientSpan, keyValues, requestOf, resend } from './scanning.mjs';

export const HOSTILE =
  '::error::<img src=x onerror=alert(1)></style>[a](http://evil.example) ``x` | **b** @team a@b.co\n# c \x1b[2J\u202e';

/** Traces in which every text that reaches a report is an attack on its format. */
export function hostileTraces() {
  const texts = ['message', 'fix', 'method', 'upstream', 'route'].map((name) => [`retry_audit.${name}`, HOSTILE]);
  const attributes = keyValues({
    ...Object.fromEntries(texts),
    'retry_audit.rule': 'key-reused',
    'retry_audit.severity': 'error',
    'retry_audit.confidence': 'confirmed',
    'retry_audit.span_id': '0000000000000009',
  });
  return requestOf(
    [
      ...resend(),
      clientSpan(9, 900, 200, { path: `/${HOSTILE}`, events: [{ name: 'retry_audit.finding', attributes }] }),
    ],
    HOSTILE,
  );
}
