import { describe, expect, test } from 'vitest';
import { RULES } from '../../src/audit/rules/index.ts';
import { attempt as a, audit } from '../support/attempts.mjs';

import { CASES, GET, loop, wait } from './cases.mjs';

const brief = ({ rule, spanId, confidence }) => `${rule}#${Number(spanId)}${confidence === 'likely' ? '?' : ''}`;

describe.each(Object.entries(CASES))('%s', (rule, cases) => {
  test.each(cases)('%s', (_, attempts, expected) => {
    const findings = audit(attempts);
    expect(findings.map(brief).sort()).toEqual(expected.toSorted());
    for (const { message, fix, confidence } of findings) {
      expect(`${message} ${fix}`).not.toMatch(/undefined|NaN|\$\{/);
      expect(message.includes('Not seen:')).toBe(confidence === 'likely');
    }
  });

  test('can be turned off or given another severity', () => {
    const [, attempts] = cases[0];
    const own = (setting) => audit(attempts, { rules: { [rule]: setting } }).filter((finding) => finding.rule === rule);
    expect(own('off')).toEqual([]);
    expect(own({ severity: 'info' }).map((finding) => finding.severity)).toEqual(['info']);
  });
});

test.each([
  ['no-backoff', { minGapMs: 200, minResends: 2 }, loop([503, 503, 200], 100, GET), 1],
  ['futile-retry', { statuses: [404], minResends: 1 }, loop([404, 404], 100, GET), 1],
  ['retry-after-ignored', { toleranceMs: 600 }, [a(0, 10, 429, wait(1000)), a(500, 510, 200)], 0],
])('%s obeys %j', (rule, thresholds, attempts, count) => {
  expect(audit(attempts)).toHaveLength(1 - count);
  expect(audit(attempts, { rules: { [rule]: thresholds } })).toHaveLength(count);
});

test('a finding says what happened, what it costs and how this client is fixed', () => {
  const [finding] = audit([a(0, 500, 'timeout', { client: 'axios' }), a(620, 630, 200, { client: 'axios' })]);
  expect(finding).toEqual({
    id: '6ff832a960c5494020250dff24794bc7',
    rule: 'unsafe-retry',
    severity: 'error',
    confidence: 'confirmed',
    message:
      'POST /orders to api.example:443 timed out after 500 ms, so it may have executed. It was sent again 120 ms later with no idempotency key. Whatever this request creates or charges can now exist twice.',
    fix: expect.stringMatching(/^Create one idempotency key.*axiosRetry\.isIdempotentRequestError/),
    fingerprint: 'f87e3870df9cef0a69b0163ad603354f',
    traceId: '0000000000000000000000000000000a',
    spanId: '0000000000000002',
    related: [{ traceId: '0000000000000000000000000000000a', spanId: '0000000000000001' }],
    service: 'shop',
    method: 'POST',
    upstream: 'api.example:443',
    route: '/orders',
    operationId: '000000000000000a0000000000000001',
  });
});

test('a repeated model call is a warning about money', () => {
  const [finding] = audit(loop(['timeout', 200], 100, { effect: 'metered' }));
  expect(finding).toMatchObject({
    rule: 'unsafe-retry',
    severity: 'warning',
    message: expect.stringContaining('billed'),
  });
});

test('a fingerprint leaves out a loopback port and nothing else', () => {
  const at = (upstream) => audit(loop([500, 200], 100, { upstream }))[0].fingerprint;
  expect(at('127.0.0.1:4001')).toBe(at('127.0.0.1:4002'));
  expect(at('api.example:4001')).not.toBe(at('api.example:4002'));
});

test("an operation's marks have a bit for each rule, and one more for each rule that can be in doubt", () => {
  expect(RULES.length + RULES.filter(({ severity }) => severity === 'error').length).toBeLessThanOrEqual(31);
});

describe('a write with no parent span follows a lost one', () => {
  const alone = (trace, more) => ({ parentless: true, trace, ...more });
  const severityOf = (attempts) => audit(attempts).find(({ rule }) => rule === 'unsafe-retry').severity;
  const pair = (more) => [a(0, 10, 500, alone('a', more)), a(200, 210, 500, alone('b', more))];
  const otherFailure = a(100, 110, 500, alone('c', { stock: true, path: '/checkout' }));

  test('in stock spans, it is an error only if no other write failed meanwhile', () => {
    expect(severityOf(pair({ stock: true }))).toBe('error');
    expect(severityOf([...pair({ stock: true }), otherFailure])).toBe('warning');
  });

  test('with an equal payload, it is an error in an outage too', () => {
    expect(severityOf([...pair({}), otherFailure])).toBe('error');
  });
});
