// Random programs: a few runs of a job, a webhook or a script, each with a few calls that may fail.
import fc from 'fast-check';
import {
  batch,
  consumed,
  digestOf,
  grpc,
  http,
  job,
  LOST,
  mail,
  post,
  publish,
  row,
  spansOf,
  sql,
  trace,
} from './script.mjs';

const write = (path, status, digest, key) =>
  post(path, status, {
    attributes: { ...digestOf(digest), 'http.request.header.idempotency-key': key },
    error: status ? undefined : 'timeout',
  });
const charge = (...details) => write('/v1/charges', ...details);
const INSERT = 'INSERT INTO payouts (seller) VALUES ($1)';

/** A program draws on one family, so that its calls meet. */
const FAMILIES = {
  requests: {
    pay: charge(200, 'a'),
    payLost: charge(502, 'a'),
    payRefused: charge(503, 'a'),
    payOther: charge(200, 'b'),
    unseen: charge(200),
    unseenLost: charge(),
    keyed: charge(200, 'a', 'k1'),
    keyedLost: charge(undefined, 'a', 'k1'),
    otherKey: charge(200, 'a', 'k2'),
    list: http('GET', '/v1/charges', 200),
    sibling: http('GET', '/v1/balance', 200),
    failedStep: http('GET', '/v1/rates', 503),
    refund: write('/v1/refunds', 200, 'c'),
    remove: http('DELETE', '/v1/charges/ch_123456', 200),
  },
  statements: {
    insert: sql(INSERT),
    insertLost: sql(INSERT, LOST),
    row: row('a'),
    rowLost: row('a', LOST),
    otherRow: row('b'),
    begin: sql('BEGIN'),
    commit: sql('COMMIT'),
    commitLost: sql('COMMIT', LOST),
    rollback: sql('ROLLBACK'),
    remove: sql('DELETE FROM payouts'),
    failedStep: http('GET', '/v1/rates', 503),
  },
  others: {
    rpc: grpc('CreateCharge', 0),
    rpcLost: grpc('CreateCharge', 4),
    rpcUnavailable: grpc('CreateCharge', 14),
    list: grpc('ListCharges', 0),
    publish: publish(),
    publishLost: publish({}, { error: 'timeout' }),
    mail: mail('a@b.example'),
    mailLost: mail('a@b.example', { error: 'Timeout' }),
  },
};

const HOOK = { 'http.request.method': 'POST', 'url.path': '/hooks', 'http.request.header.webhook-id': 'e1' };
const RUNS = {
  script: (calls) => trace(...calls),
  job: (calls) => job('m1', ...calls),
  otherJob: (calls) => job('m2', ...calls),
  webhook: (calls) => ({ kind: 2, attributes: HOOK, inside: calls }),
  batch: (calls) => batch(['a', 'b'], ...calls),
  nextBatch: (calls) => batch(['b', 'c'], ...calls),
  message: (calls) => consumed('orders', calls, { sender: 1 }),
  otherMessage: (calls) => consumed('orders', calls, { sender: 2 }),
};

/** The pause before a run. A negative one makes it overlap the run before. */
const GAPS_MS = [100, 100, 100, -63, -173, -329, 7000, 70_000];

const few = (arbitrary) => fc.array(arbitrary, { minLength: 1, maxLength: 3 });
const nameIn = (table) => fc.constantFrom(...Object.keys(table));

/** @returns Programs as `{ name, spans }`, so many of each family. */
export function randomPrograms(count, seed) {
  return Object.values(FAMILIES).flatMap((family) => {
    const run = fc.record({
      kind: nameIn(RUNS),
      gap: fc.constantFrom(...GAPS_MS),
      error: fc.constantFrom(undefined, undefined, 'failed'),
      calls: few(nameIn(family)),
    });
    return fc.sample(few(run), { seed, numRuns: count }).map((runs) => ({
      name: runs.map(({ kind, gap, error = '', calls }) => `${gap} ms, ${error} ${kind}(${calls})`).join('; '),
      spans: spansOf(
        runs.map(({ kind, calls, ...details }) => ({ ...RUNS[kind](calls.map((name) => family[name])), ...details })),
      ),
    }));
  });
}
