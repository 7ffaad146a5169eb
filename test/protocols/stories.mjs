// Faults in each protocol, with their correct look-alikes. Each has the verdicts that it must get.
import {
  aws,
  batch,
  call,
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
  times,
  trace,
} from './script.mjs';

const RESENT = ['unsafe-retry error'];
const MAYBE_RESENT = ['unsafe-retry warning'];
const RAN_TWICE = ['duplicate-execution error'];
const MAYBE_RAN_TWICE = ['duplicate-execution warning'];
const UNRESOLVED = 'unresolved-outcome warning';
const QUIET = [];

const story = (name, verdicts, ...roots) => ({ name, verdicts, spans: spansOf(roots) });
const inTrace = (name, verdicts, ...calls) => story(name, verdicts, trace(...calls));
const afterRead = (...args) => ({ ...inTrace(...args), restsOnRead: true });

const charge = (code, details) => grpc('CreateCharge', code, details);
const keyed = (key) => ({ attributes: { 'rpc.grpc.request.metadata.idempotency_key': key } });
const stable = (system, code) =>
  call(
    { 'rpc.system.name': system, 'rpc.method': 'pay.v1.Payments/Charge', 'rpc.response.status_code': code },
    { error: code === 'OK' ? undefined : '' },
  );
const connect = (code) =>
  call(
    {
      'rpc.system': 'connect_rpc',
      'rpc.service': 'pay.v1.Payments',
      'rpc.method': 'Charge',
      'rpc.connect_rpc.error_code': code,
    },
    { error: code && '' },
  );

const afterFailedRun = (...calls) => [{ ...job('m1', ...calls), error: 'failed' }, job('m1', ...calls)];

const RPC = [
  inTrace('a charge past its deadline is sent again', RESENT, charge(4), charge(0)),
  inTrace('the same in the stable conventions', RESENT, stable('grpc', 'DEADLINE_EXCEEDED'), stable('grpc', 'OK')),
  inTrace('the same in Connect', RESENT, connect('deadline_exceeded'), connect()),
  inTrace('after INTERNAL', RESENT, charge(13), charge(0)),
  inTrace('after a dropped connection', RESENT, charge(14, { error: '14 UNAVAILABLE: Connection dropped' }), charge(0)),
  inTrace('after a bare UNAVAILABLE', MAYBE_RESENT, charge(14, { error: '14 UNAVAILABLE: ' }), charge(0)),
  inTrace('after a server that turned it away', QUIET, charge(14, { error: 'shutting down' }), charge(0)),
  inTrace('after no connection', QUIET, charge(14, { error: 'failed to connect to all addresses' }), charge(0)),
  inTrace('after a deadline spent connecting', QUIET, charge(4, { error: 'Waiting for LB pick' }), charge(0)),
  inTrace('after RESOURCE_EXHAUSTED and ABORTED', QUIET, charge(8), charge(10), charge(0)),
  inTrace('under one key', QUIET, charge(4, keyed('a')), charge(0, keyed('a'))),
  inTrace('under a new key', ['key-changed error'], charge(4, keyed('a')), charge(0, keyed('b'))),
  inTrace('after a look', QUIET, charge(4), grpc('ListCharges', 0), charge(0)),
  inTrace('after a look at something else', MAYBE_RESENT, charge(4), grpc('GetBalance', 0), charge(0)),
  inTrace('a charge is left in doubt', [UNRESOLVED], charge(4)),
  inTrace('a read is sent again', QUIET, grpc('GetCharge', 4), grpc('GetCharge', 0)),
  inTrace('a read whose noun comes first', QUIET, grpc('SandboxGetTask', 4), grpc('SandboxGetTask', 0)),
  inTrace('the server says that the second exists', [UNRESOLVED, ...MAYBE_RESENT], charge(4), charge(6)),
  inTrace('a counter that also reads', MAYBE_RESENT, grpc('BumpAndGet', 4), grpc('BumpAndGet', 0)),
  inTrace('a delete is sent again', QUIET, grpc('DeleteCard', 4), grpc('DeleteCard', 0)),
  inTrace('a method that may be anything', MAYBE_RESENT, grpc('Frobnicate', 4), grpc('Frobnicate', 0)),
  inTrace('a long poll times out again and again', QUIET, ...times(12, () => grpc('PollTasks', 4, { gap: 1 }))),
  inTrace('a flood', ['retry-storm warning'], ...times(11, () => grpc('GetCharge', 14))),
  inTrace('a loop', QUIET, ...times(8, () => charge(0))),
  inTrace('a loop loses its first call', MAYBE_RESENT, charge(4), charge(0), charge(0)),
  story('a job charges in each run', RAN_TWICE, job('m1', charge(0)), job('m1', charge(0))),
  story('each run makes an update', QUIET, ...times(2, () => job('m1', grpc('UpdateOrder', 0)))),
  story('two jobs charge', QUIET, job('m1', charge(0)), job('m2', charge(0))),
];

const TIMED_OUT = { error: 'Read timeout on endpoint URL: "https://sqs.example/"' };
const sent = (queue, more) => ({ 'messaging.destination': queue, 'http.status_code': 200, retry_attempts: 0, ...more });
const send = (...args) => aws('SendMessage', ...args);
const lostSend = (queue) => send({ 'messaging.destination': queue }, TIMED_OUT);
const throttled = send(sent('jobs', { 'http.status_code': 400 }), { error: 'ThrottlingException' });

const AWS = [
  inTrace('a message is sent again after a timeout', RESENT, lostSend('jobs'), send(sent('jobs'))),
  inTrace('to a FIFO queue', QUIET, lostSend('jobs.fifo'), send(sent('jobs.fifo'))),
  inTrace('to another queue', [UNRESOLVED], lostSend('jobs'), send(sent('mails'))),
  inTrace('after throttling', QUIET, throttled, throttled, send(sent('jobs'))),
  inTrace('boto3 retries a send by itself', MAYBE_RESENT, send(sent('jobs', { retry_attempts: 2 }))),
  inTrace('boto3 retries a read', QUIET, aws('GetItem', { retry_attempts: 1, 'db.system': 'dynamodb' })),
  inTrace('an object is put again', QUIET, aws('PutObject', {}, TIMED_OUT), aws('PutObject', { retry_attempts: 1 })),
  inTrace(
    'the HTTP spans below speak for it',
    RESENT,
    send(sent('jobs', { retry_attempts: 1 }), { kind: 4, inside: [post('/send', 500), post('/send', 200)] }),
  ),
];

const NACKED = { error: "message confirmation has been nack'ed" };
const PUBSUB = { 'messaging.system': 'gcp_pubsub', 'messaging.operation': 'create' };
const withId = (id) => ({ 'messaging.message_id': id });
const kafka = (key, details) => publish({ 'messaging.system': 'kafka', 'messaging.kafka.message.key': key }, details);
const bull = (id, details) =>
  call(
    { 'bullmq.queue.name': 'payouts', 'bullmq.queue.operation': 'add', 'bullmq.job.id': id },
    { kind: 4, ...details },
  );

const fromClient = (id, details) => publish({ 'messaging.system': 'kafka', 'messaging.client_id': id }, details);
const nested = (details) => publish({}, { ...details, inside: [publish({}, { gap: 1 })] });
const drawn = (number) => `069122d2-cd53-4003-8c97-2c9481cec45${number}`;
const task = (id) =>
  call(
    { 'celery.action': 'apply_async', 'messaging.destination': 'celery', 'messaging.message.id': id },
    { kind: 4, inside: [sql('LPUSH ? ?', { attributes: { 'db.system.name': 'redis' }, gap: 1 })] },
  );

const MESSAGING = [
  inTrace('an unconfirmed publish is sent again', RESENT, publish({}, NACKED), publish()),
  inTrace('with one message id', QUIET, publish(withId('a'), NACKED), publish(withId('a'))),
  inTrace('the next message has another id', QUIET, publish(withId('a'), NACKED), publish(withId('b'))),
  inTrace('after a Kafka timeout', RESENT, kafka('k', { error: 'Request Produce timed out' }), kafka('k')),
  inTrace("by Java's plain producer", RESENT, fromClient('producer-8', { error: 'timeout' }), fromClient('producer-8')),
  inTrace(
    'by a transactional one',
    MAYBE_RESENT,
    fromClient('producer-pay', { error: 'timeout' }),
    fromClient('producer-pay'),
  ),
  inTrace('the next record has another key', QUIET, kafka('k', { error: 'Request timed out' }), kafka('l')),
  inTrace(
    'after a producer that was not connected',
    QUIET,
    kafka('k', { error: 'The producer is disconnected' }),
    kafka('k'),
  ),
  inTrace(
    'to Pub/Sub, after its deadline',
    RESENT,
    publish(PUBSUB, { error: '504 Deadline Exceeded' }),
    publish(PUBSUB),
  ),
  inTrace('after a full local queue', QUIET, kafka('k', { error: 'Local_QueueFull' }), kafka('k')),
  inTrace('after an error that tells nothing', MAYBE_RESENT, publish({}, { error: 'oops' }), publish()),
  inTrace('a fan-out', QUIET, ...times(8, () => publish({}, { gap: 1 }))),
  inTrace(
    'a fan-out goes on after a failure',
    QUIET,
    publish(),
    publish({}, NACKED),
    ...times(8, () => publish({}, { gap: 1 })),
  ),
  inTrace('a fan-out loses its first message', QUIET, publish({}, NACKED), ...times(3, () => publish())),
  inTrace('and sends it again after a backoff', RESENT, publish({}, NACKED), publish({}, { gap: 900 }), publish()),
  inTrace('a BullMQ job is added again', RESENT, bull(undefined, { error: 'Command timed out' }), bull('2')),
  inTrace('under an id of its own', QUIET, bull(undefined, { error: 'Command timed out' }), bull('order-1')),
  story('a job publishes in each run', RAN_TWICE, job('m1', publish()), job('m1', publish())),
  story('it may be in a Kafka transaction', MAYBE_RAN_TWICE, job('m1', kafka('k')), job('m1', kafka('k'))),
  story('which a failed run may have aborted', MAYBE_RAN_TWICE, ...afterFailedRun(kafka('k'))),
  inTrace("pika's outer span knows of a lost confirm", RESENT, nested({ error: 'StreamLostError' }), nested()),
  story('its two spans are one message', RAN_TWICE, ...times(2, () => job('m1', nested()))),
  story('a Celery task calls another in each run', RAN_TWICE, ...times(2, (run) => job('m1', task(drawn(run))))),
  story('it only retries itself', QUIET, ...times(3, () => job('m1', task(drawn(0))))),
  story('it names each task that it calls', QUIET, ...times(2, (run) => job('m1', task(`page-${run}`)))),
  inTrace('it calls many', QUIET, ...times(4, (at) => task(drawn(at)))),
  story('BullMQ adds a job in each run', RAN_TWICE, job('m1', bull('2')), job('m1', bull('3'))),
  story('its deduplication drops the second', QUIET, job('m1', bull('2')), job('m1', bull('2'))),
  story('each run acks', QUIET, ...times(2, () => job('m1', publish({}, { kind: 3, name: 'basic.ack' })))),
  story('one message id in each run', QUIET, ...times(2, () => job('m1', publish(withId('a'))))),
  story(
    'each run parks its message',
    QUIET,
    ...times(2, () => job('m1', publish({ 'messaging.destination.name': 'work.retry' }))),
  ),
];

const SMTP = { 'server.address': 'smtp.example', 'server.port': 465 };
const mailer = (details) =>
  call(
    { 'email.x_mailer': 'Orders', 'email.subject': 'Shipped' },
    { kind: 1, name: 'deliver.action_mailer', ...details },
  );
const queued = (id, error) => trace(call({ ...SMTP, 'email.message_id': id }, { error }));
const session = (error) => [call(SMTP, { name: 'Authenticate' }), call(SMTP, { name: 'Send', error })];

const MAIL = [
  story(
    "an application's own span is no mail",
    QUIET,
    ...times(2, () => job('m1', mail('a@b.example', { kind: 1, name: 'email.send' }))),
  ),
  inTrace(
    "Rails' mail, whose span is an internal one, is sent again",
    RESENT,
    mailer({ error: 'Net::ReadTimeout' }),
    mailer(),
  ),
  story('a queue tries one Message-ID again', RESENT, queued('a', 'Timeout'), queued('a')),
  story('it goes on with another', QUIET, queued('a', 'Timeout'), queued('b')),
  inTrace("a session's steps are no mails", RESENT, ...session('Timeout'), ...session()),
  inTrace(
    'a mail is sent again after a timeout',
    RESENT,
    mail('a@b.example', { error: 'Timeout' }),
    mail('a@b.example'),
  ),
  inTrace('the next goes to someone else', QUIET, mail('a@b.example', { error: 'Timeout' }), mail('c@b.example')),
  inTrace(
    'after greylisting',
    QUIET,
    mail('a@b.example', { error: 'Message failed: 451 Try later' }),
    mail('a@b.example'),
  ),
  story('a job mails in each run', RAN_TWICE, ...times(2, () => job('m1', mail('a@b.example')))),
];

const INSERT = 'INSERT INTO payouts (seller, cents) VALUES ($1, $2)';
const INCREMENT = 'UPDATE "accounts" SET "cents" = "cents" + $1 WHERE id = $2';
const again = (text, details) => [sql(text, { ...LOST, ...details }), sql(text, details)];
const insertedAfter = (error) => [sql(INSERT, { error }), sql(INSERT)];
const transaction = (end, ...statements) => [sql('BEGIN'), ...statements.map((text) => sql(text)), end];
const [commit, lostCommit, rollback] = [sql('COMMIT'), sql('COMMIT', LOST), sql('ROLLBACK')];
const reruns = (...calls) => [job('m1', ...calls), job('m1', ...calls)];
const values = (seller, details) => sql(INSERT, { attributes: { 'db.query.parameter.0': seller }, ...details });
const PYTHON = { scope: 'opentelemetry.instrumentation.psycopg2' };
const CLAIM = 'INSERT INTO seen (id) VALUES ($1) ON CONFLICT DO NOTHING';
const wrapped = (text, details) => sql(text, { ...details, inside: [sql(text, { ...details, gap: 1 })] });
const DUPLICATE = { error: 'duplicate key value' };
const prepared = (preparing, running) =>
  sql(INSERT, {
    ...running,
    inside: [sql(INSERT, { ...preparing, attributes: { 'pgx.prepare_stmt.name': 's1' }, gap: 1 })],
  });
const redis = (text, details) => sql(text, { attributes: { 'db.system.name': 'redis' }, ...details });

const DATABASE = [
  inTrace('an INSERT is run again after a lost connection', RESENT, ...again(INSERT)),
  inTrace('and again', RESENT, sql(INSERT, LOST), ...again(INSERT)),
  inTrace('and then lost once more', RESENT, row('a', LOST), row('a'), row('a', LOST)),
  inTrace('an increment is', RESENT, ...again(INCREMENT)),
  inTrace('through an ORM with spans of its own', RESENT, wrapped(INSERT, LOST), wrapped(INSERT)),
  inTrace('with a comment that names each span', RESENT, sql(`${INSERT} /*a*/`, LOST), sql(`${INSERT} /*b*/`)),
  inTrace('in a driver whose transactions have no spans', MAYBE_RESENT, ...again(INSERT, PYTHON)),
  inTrace(
    'a Redis counter is stepped again',
    MAYBE_RESENT,
    redis('incrby a 5', { error: 'Command timed out' }),
    redis('incrby a 5'),
  ),
  inTrace("after Go's bad connection", MAYBE_RESENT, ...insertedAfter('driver: bad connection')),
  inTrace('after a loss in other words', RESENT, ...insertedAfter('Connection to the database terminated')),
  inTrace("after a driver's own words for a loss", MAYBE_RESENT, ...insertedAfter('read error on connection')),
  inTrace('after a replica refused it', QUIET, ...insertedAfter('cannot execute INSERT in a read-only transaction')),
  inTrace(
    'after waiting for the pool',
    QUIET,
    ...insertedAfter('Timed out fetching a new connection from the connection pool'),
  ),
  inTrace('an upsert is', QUIET, ...again(`${INSERT} ON CONFLICT (seller) DO UPDATE SET cents = excluded.cents`)),
  inTrace(
    'an upsert that adds is',
    RESENT,
    ...again('INSERT INTO sums (id, n) VALUES (?, ?) ON DUPLICATE KEY UPDATE n = n + 1'),
  ),
  inTrace(
    'in a driver that names no system',
    MAYBE_RESENT,
    ...again(INSERT, { attributes: { 'db.system.name': undefined } }),
  ),
  inTrace('a plain SET is', QUIET, ...again('UPDATE orders SET status = $1 WHERE id = $2')),
  inTrace('a row with a key is', QUIET, ...again('INSERT INTO payouts (idempotency_key, cents) VALUES ($1, $2)')),
  inTrace('a row with an id of its own is', MAYBE_RESENT, ...again('INSERT INTO payouts (id, cents) VALUES ($1, $2)')),
  inTrace('a SELECT is', QUIET, ...again('SELECT * FROM payouts')),
  inTrace('a constraint refuses the second', QUIET, sql(INSERT, LOST), sql(INSERT, { error: 'duplicate key value' })),
  inTrace('the first never left', QUIET, ...insertedAfter('connect ECONNREFUSED 10.0.0.1:5432')),
  inTrace('the server cancelled the first', QUIET, ...insertedAfter('canceling statement due to statement timeout')),
  inTrace('the next row has other literals', QUIET, row('a', LOST), row('b')),
  inTrace('the next row has other parameters', QUIET, values('a', LOST), values('b')),
  inTrace('one row of a loop is run again', RESENT, values('a'), values('b', LOST), values('b'), values('c')),
  inTrace('a loop goes on after a loss', QUIET, sql(INSERT), sql(INSERT, LOST), sql(INSERT)),
  inTrace('a loop goes on after its first row is lost', QUIET, ...again(INSERT), sql(INSERT)),
  inTrace('or its first two', QUIET, sql(INSERT, LOST), ...again(INSERT), sql(INSERT)),
  inTrace('or its first COMMIT', QUIET, ...[lostCommit, commit, commit].flatMap((end) => transaction(end, INSERT))),
  inTrace('the first row of a loop is run again', RESENT, values('a', LOST), values('a'), values('b')),
  inTrace('other statements follow the retry', RESENT, ...again(INSERT), sql(INCREMENT)),
  inTrace('a workflow starts again after a failed step', RAN_TWICE, row('a'), post('/search', 503), row('a')),
  inTrace('a loop goes on after a failed step', QUIET, row('a'), post('/search', 503), row('b')),
  inTrace('the step is retried by itself', QUIET, row('a'), post('/search', 503), post('/search', 200), row('a')),
  inTrace('a loop inserts equal rows', QUIET, ...times(6, () => row('a'))),
  afterRead(
    'the table is read first',
    QUIET,
    sql(INSERT, LOST),
    sql('SELECT 1 FROM payouts WHERE seller = $1'),
    sql(INSERT),
  ),
  afterRead('a join is', MAYBE_RESENT, sql(INSERT, LOST), sql('SELECT * FROM shops JOIN payouts'), sql(INSERT)),
  afterRead('another table is', RESENT, sql(INSERT, LOST), sql('SELECT * FROM shops'), sql(INSERT)),
  afterRead('the balance is', RESENT, sql(INCREMENT, LOST), sql('SELECT cents FROM accounts'), sql(INCREMENT)),
  story('a statement that was cut short may be an upsert', QUIET, ...reruns(sql(INSERT.slice(0, -3)))),
  story(
    'one of two overlapping transactions was rolled back',
    QUIET,
    job('m1', sql('BEGIN'), ...transaction(commit, INSERT), rollback),
    job('m1', ...transaction(commit, INSERT)),
  ),
  story(
    'the runs of a job share a trace',
    RAN_TWICE,
    trace(
      job('m1', ...transaction(commit, INSERT)),
      job('m2', ...transaction(rollback, INSERT)),
      job('m1', ...transaction(commit, INSERT)),
    ),
  ),
  afterRead('the pool pings first', RESENT, sql(INSERT, LOST), sql('SELECT 1'), sql(INSERT)),
  inTrace(
    'a transaction is run again after a lost COMMIT',
    RESENT,
    ...transaction(lostCommit, INSERT),
    sql('ROLLBACK', LOST),
    ...transaction(commit, INSERT),
  ),
  inTrace('JDBC has no BEGIN, and runs it again', RESENT, sql(INSERT), lostCommit, sql(INSERT), commit),
  inTrace('and rolls that back', QUIET, sql(INSERT), lostCommit, sql(INSERT), sql(INCREMENT, DUPLICATE), rollback),
  story('or a rerun does', QUIET, job('m1', sql(INSERT), commit), job('m1', sql(INSERT), rollback)),
  story('or commits it', RAN_TWICE, ...reruns(sql(INSERT), commit)),
  inTrace('pgx prepares a statement within its span', RESENT, prepared(undefined, LOST), prepared()),
  inTrace('and loses the connection before it runs', QUIET, prepared(LOST, LOST), prepared()),
  inTrace(
    "its batch's next statement is refused",
    MAYBE_RESENT,
    ...again(INSERT),
    sql(INCREMENT, { ...DUPLICATE, gap: 1 }),
  ),
  inTrace(
    'asyncpg gives its transactions spans',
    RESENT,
    ...again(INSERT, { scope: 'opentelemetry.instrumentation.asyncpg' }),
  ),
  inTrace('its second run is rolled back', QUIET, ...transaction(lostCommit, INSERT), ...transaction(rollback, INSERT)),
  inTrace(
    'it claims its id first',
    QUIET,
    ...transaction(lostCommit, CLAIM, INSERT),
    ...transaction(commit, CLAIM, INSERT),
  ),
  inTrace('it was lost before its COMMIT', QUIET, ...transaction(sql(INSERT, LOST)), ...transaction(commit, INSERT)),
  inTrace(
    'it could not be serialised',
    QUIET,
    ...transaction(sql('COMMIT', { error: 'could not serialize access' }), INCREMENT),
    ...transaction(commit, INCREMENT),
  ),
  story('a job inserts in each run', RAN_TWICE, ...reruns(sql(INSERT))),
  story('in a transaction, twice over', RAN_TWICE, ...reruns(...transaction(commit, INSERT, INSERT))),
  story('it increments in each run', RAN_TWICE, ...reruns(sql(INCREMENT))),
  story('its first run lost the answer', RESENT, job('m1', sql(INSERT, LOST)), job('m1', sql(INSERT))),
  story('in a driver whose transactions have no spans, each run', MAYBE_RAN_TWICE, ...reruns(sql(INSERT, PYTHON))),
  story(
    'its first run rolled back',
    QUIET,
    job('m1', ...transaction(rollback, INSERT)),
    job('m1', ...transaction(commit, INSERT)),
  ),
  story(
    'it rolled back with no BEGIN in sight',
    QUIET,
    job('m1', sql(INSERT), rollback),
    job('m1', sql(INSERT), commit),
  ),
  story(
    'it rolled back to a savepoint',
    QUIET,
    ...reruns(...transaction(commit, 'SAVEPOINT a', INSERT, 'ROLLBACK TO SAVEPOINT a')),
  ),
  story(
    'which leaves what came before',
    RAN_TWICE,
    ...reruns(...transaction(commit, INSERT, 'SAVEPOINT a', CLAIM, 'ROLLBACK TO a')),
  ),
  story(
    'but not before an inner one',
    QUIET,
    ...reruns(...transaction(commit, 'SAVEPOINT a', INSERT, 'SAVEPOINT b', 'ROLLBACK TO a')),
  ),
  story('each run commits two rows, as a loop that resumes does', MAYBE_RAN_TWICE, ...reruns(sql(INSERT), sql(INSERT))),
  story('each run claims its row first', MAYBE_RAN_TWICE, ...reruns(...transaction(commit, CLAIM, INSERT))),
  story(
    "Knex's spans show no transaction",
    MAYBE_RAN_TWICE,
    ...reruns(sql(INSERT, { scope: '@opentelemetry/instrumentation-knex' })),
  ),
  story("Prisma's show no failure", MAYBE_RAN_TWICE, ...reruns(sql(INSERT, { scope: 'prisma' }), commit)),
  story(
    "but the driver's within them do",
    RAN_TWICE,
    ...reruns(sql(INSERT, { scope: 'prisma', inside: [sql(INSERT)] })),
  ),
  story('it deletes its rows first', QUIET, ...reruns(sql('DELETE FROM payouts WHERE batch = $1'), sql(INSERT))),
  story(
    'it logs and counts its tries',
    QUIET,
    ...reruns(
      sql('INSERT INTO audit_log (a) VALUES ($1)'),
      sql('UPDATE jobs SET attempts = attempts + 1'),
      redis('incr runs'),
    ),
  ),
  story('its rerun goes on with the next row', QUIET, job('m1', row('a')), job('m1', row('b'))),
  story(
    'it stopped halfway',
    QUIET,
    job('m1', sql(INSERT), sql(INSERT, { error: 'deadlock detected' })),
    job('m1', sql(INSERT)),
  ),
  story('there, a run that fails is taken to roll back', QUIET, ...afterFailedRun(sql(INSERT, PYTHON))),
  story('elsewhere it is not', RAN_TWICE, ...afterFailedRun(sql(INSERT))),
  story('two jobs insert', QUIET, job('m1', sql(INSERT)), job('m2', sql(INSERT))),
  inTrace(
    'a transaction that is run again repeats its request',
    RAN_TWICE,
    post('/invoices/in_1/pay', 200),
    sql('COMMIT', { error: 'could not serialize access' }),
    post('/invoices/in_1/pay', 200),
  ),
];

const order = (status) => post('/orders', status, { gap: 5 });
const HTTP = [
  inTrace('a request is sent again at once', RESENT, order(500), order(200)),
  inTrace('a loop loses its first request', MAYBE_RESENT, order(500), order(200), order(200)),
];

const HOUR = 3_600_000;
/** A request whose payload is known. */
const write = (path, digest = 'a', more = {}) => post(path, 200, { attributes: { ...digestOf(digest), ...more } });
const pay = (...args) => write('/v1/charges', ...args);
const withKey = { 'http.request.header.idempotency-key': 'k-1' };
const webhook = (id, gap, ...inside) => ({
  kind: 2,
  attributes: { 'http.request.method': 'POST', 'url.path': '/hooks', 'http.request.header.webhook-id': id },
  inside,
  gap,
});
const deliveredTwice = (gap, first, second = first) => [webhook('e1', 1, ...first), webhook('e1', gap, ...second)];
const atStripe = (status, digest = 'a') =>
  pay(digest, { ...withKey, 'url.full': 'https://api.stripe.com/v1/payouts', 'http.response.status_code': status });
const swept = (hours, first, second = 200, digest = 'a') => [
  trace(atStripe(first)),
  { ...trace(atStripe(second, digest)), gap: hours * HOUR },
];
const failing = (...calls) => ({ ...trace(...calls), error: 'crashed' });
const receive = (attributes) =>
  call({ 'messaging.system': 'aws_sqs', 'messaging.operation.type': 'receive', ...attributes }, { kind: 5 });
const got = (id) => receive({ 'messaging.message.id': id });
const gotOne = receive({ 'messaging.batch.message_count': 1 });
const deleted = aws('DeleteMessage', { 'http.status_code': 200 });

const record = (more, ...inside) => ({ kind: 5, attributes: { 'messaging.kafka.offset': 7, ...more }, inside });
const records = (...attributes) => attributes.map((more) => record(more, pay()));
const inPartition = (number, group) => ({
  'messaging.kafka.partition': number,
  'messaging.kafka.consumer.group': group,
});

const unseenPay = post('/v1/charges', 200);
const retrying = (reason, ...inside) => ({
  ...job('m1', ...inside),
  attributes: { ...job('m1').attributes, 'celery.retry.reason': reason },
});
const THROWN = { events: [{ name: 'exception' }] };
const bullJob = (work, details) => ({
  kind: 5,
  attributes: { 'bullmq.job.id': 'sync-7' },
  inside: [work],
  sender: 1,
  ...details,
});
const activity = (id, run, ...inside) => ({
  ...trace(...inside),
  name: 'RunActivity:pay',
  attributes: { temporalActivityId: id, run_id: run },
});
const lostPay = pay('a', { 'http.response.status_code': 502 });
const lostUnderKey = pay('a', { ...withKey, 'http.response.status_code': 504 });

const RERUNS = [
  inTrace(
    'a warning does not hide a later error',
    [...RESENT, ...MAYBE_RESENT],
    lostPay,
    http('GET', '/v1/balance', 200),
    lostPay,
    pay(),
  ),
  story('a record is read again', RAN_TWICE, ...records(inPartition(0, 'a'), inPartition(0, 'a'))),
  story(
    'with no group in sight it may be two groups',
    MAYBE_RAN_TWICE,
    ...times(2, () => record(inPartition(0), unseenPay)),
  ),
  story(
    'unless the first failed',
    RAN_TWICE,
    { ...record(inPartition(0), unseenPay), error: '' },
    record(inPartition(0), unseenPay),
  ),
  story(
    'a task retries after an error',
    RAN_TWICE,
    retrying("Retry in 0.3s: KeyError('a')", unseenPay),
    job('m1', unseenPay),
  ),
  story(
    'without one it may go on to its next page',
    MAYBE_RAN_TWICE,
    retrying('Retry in 0.2s', unseenPay),
    job('m1', unseenPay),
  ),
  story('unless it sends the same', RAN_TWICE, retrying('Retry in 0.2s', pay()), job('m1', pay())),
  story(
    'nor is one in sight beside its id',
    MAYBE_RAN_TWICE,
    ...times(2, () => ({
      kind: 5,
      attributes: { ...inPartition(0), 'messaging.message.id': 'orders.0.7' },
      inside: [unseenPay],
    })),
  ),
  story('a BullMQ job throws and runs again', RAN_TWICE, bullJob(unseenPay, THROWN), bullJob(unseenPay)),
  story('it may have gone on to its next step', MAYBE_RAN_TWICE, bullJob(unseenPay), bullJob(unseenPay)),
  story('unless that step sends the same', RAN_TWICE, bullJob(pay()), bullJob(pay())),
  story(
    'in another trace its id may be reused',
    MAYBE_RAN_TWICE,
    ...times(2, () => bullJob(pay(), { sender: undefined })),
  ),
  story('a Temporal activity pays in each try', RAN_TWICE, ...times(2, () => activity('1', 'r1', pay()))),
  story('its payload is unseen', MAYBE_RAN_TWICE, ...times(2, () => activity('1', 'r1', unseenPay))),
  story('it may poll', MAYBE_RAN_TWICE, ...times(2, () => activity('1', 'r1', write('/exports/check')))),
  story('it resends a lost write', RESENT, activity('1', 'r1', lostPay), activity('1', 'r1', pay())),
  story('a workflow runs it twice', QUIET, activity('1', 'r1', pay()), activity('2', 'r1', pay())),
  story('or continues as new', QUIET, activity('1', 'r1', pay()), activity('1', 'r2', pay())),
  story(
    'equal payloads are a repeat, whichever groups sent them',
    RAN_TWICE,
    ...records(inPartition(0), inPartition(0)),
  ),
  story('its offset in another partition', QUIET, ...records(inPartition(0), inPartition(1))),
  story('by another group', QUIET, ...records(inPartition(0, 'a'), inPartition(0, 'b'))),
  story('an offset with no partition names nothing', QUIET, ...records({}, {})),
  story('a webhook comes again after five hours', RAN_TWICE, ...deliveredTwice(5 * HOUR, [pay()])),
  story('a lost payout is sent again when its key has expired', ['key-expired warning', UNRESOLVED], ...swept(25, 504)),
  story('while its key lasts', [UNRESOLVED], ...swept(23, 504)),
  story('and is refused', [UNRESOLVED], ...swept(23, 504, 503)),
  story('an expired key is free for another payout', [UNRESOLVED], ...swept(25, 504, 200, 'b')),
  story('one that lasts is not', ['key-reused error', UNRESOLVED], ...swept(23, 504, 200, 'b')),
  story('a key that went through may be meant for each day', QUIET, ...swept(25, 200)),
  story('a webhook id may be reused after two days', MAYBE_RAN_TWICE, ...deliveredTwice(48 * HOUR, [pay()])),
  story('after a week it is forgotten', QUIET, ...deliveredTwice(168 * HOUR, [pay()])),
  story('hours later, under one key', QUIET, ...deliveredTwice(5 * HOUR, [pay('a', withKey)])),
  story('hours later, another event', QUIET, webhook('e1', 1, pay()), webhook('e2', 5 * HOUR, pay())),
  story('hours later, the handler skips it', QUIET, ...deliveredTwice(5 * HOUR, [pay()], [])),
  story('hours later, it inserts again', RAN_TWICE, ...deliveredTwice(HOUR, transaction(commit, INSERT))),
  story(
    'hours later, after it had rolled back',
    QUIET,
    ...deliveredTwice(HOUR, transaction(rollback, INSERT), transaction(commit, INSERT)),
  ),
  story('a second delivery inserts other values', MAYBE_RAN_TWICE, ...deliveredTwice(1, [row('a')], [row('b')])),
  story(
    'it goes on after a first that failed',
    QUIET,
    { ...webhook('e1', 1, row('a')), error: '' },
    webhook('e1', 1, row('b')),
  ),
  story('a batch of one comes again', RAN_TWICE, batch(['a'], sql(INSERT)), batch(['a'], sql(INSERT))),
  story('a larger one may skip what it has done', QUIET, ...times(2, () => batch(['a', 'b'], sql(INSERT)))),
  story(
    'a write that each batch may make',
    MAYBE_RAN_TWICE,
    batch(['a', 'b'], write('/notes')),
    batch(['b', 'c'], write('/notes')),
  ),
  story(
    'one of its messages comes in another',
    RAN_TWICE,
    batch(['a', 'b'], pay(), pay('b')),
    batch(['b', 'c'], pay('b')),
  ),
  story('that message is skipped', QUIET, batch(['a', 'b'], pay(), pay('b')), batch(['b', 'c'], pay('c'))),
  story('two batches ask for the same', QUIET, batch(['a', 'b'], pay()), batch(['c', 'd'], pay())),
  story('a script fails and starts again', RAN_TWICE, failing(pay(), pay('b')), trace(pay())),
  story('it goes on where it stopped', QUIET, failing(pay()), trace(pay('b'))),
  story('it sends one key', QUIET, failing(pay('a', withKey)), trace(pay('a', withKey))),
  story(
    'two writes in doubt seem to be one until a late span comes',
    [UNRESOLVED, UNRESOLVED],
    trace(lostUnderKey),
    trace(lostPay, lostUnderKey),
  ),
  story('it had refunded the charge', QUIET, failing(pay(), write('/v1/refunds')), trace(pay())),
  story('the later run is a job of its own', QUIET, failing(pay()), job('m1', pay())),
  story('it had not failed', QUIET, trace(pay()), trace(pay())),
  story('a write that each run may make', MAYBE_RAN_TWICE, failing(write('/notes')), trace(write('/notes'))),
  story('a write that each run makes', QUIET, trace(write('/notes')), failing(write('/notes')), trace(write('/notes'))),
  story(
    'a polled message comes again',
    RAN_TWICE,
    got('m1'),
    trace(write('/notes')),
    got('m1'),
    trace(write('/notes')),
  ),
  inTrace('within one long trace', RAN_TWICE, got('m1'), write('/notes'), got('m1'), write('/notes')),
  story('while its first consumer is still at work', RAN_TWICE, got('m1'), got('m1'), trace(pay()), trace(pay())),
  story('two messages ask for the same', QUIET, got('m1'), trace(pay()), got('m2'), trace(pay())),
  story('its copy is skipped', QUIET, got('m1'), trace(pay()), got('m1'), got('m2'), trace(pay())),
  story('a message with no id in sight was not deleted', RAN_TWICE, gotOne, trace(pay()), gotOne, trace(pay())),
  story('it was deleted', QUIET, gotOne, trace(pay(), deleted), gotOne, trace(pay())),
  story(
    'the polls were empty',
    QUIET,
    ...times(2, () => [receive({ 'messaging.batch.message_count': 0 }), trace(pay())]),
  ),
];

const handled = (sender, ...calls) => consumed('orders', calls, { sender });
const nacked = (...args) => ({ ...handled(...args), error: 'nack called on message with requeue' });
const inQueues = (...queues) => queues.map((queue) => consumed(queue, [sql(INSERT)], { id: 'm1' }));
const received = (...inside) => ({
  ...job('m1', ...inside),
  attributes: { ...job('m1').attributes, 'messaging.operation': 'receive' },
});
const basic = (method) => call({ 'messaging.system': 'rabbitmq' }, { name: `basic.${method}` });
const ship = (status = 200) => post('/shipments', status);

const RABBITMQ = [
  story('one queue delivers a message twice', RAN_TWICE, ...inQueues('orders', 'orders')),
  story('an exchange copies it to two queues', QUIET, ...inQueues('orders', 'billing')),
  story("pika's spans name no queue", MAYBE_RAN_TWICE, ...times(2, () => received(sql(INSERT)))),
  story('a message with no id is requeued', RAN_TWICE, nacked(1, pay()), handled(1, pay())),
  story(
    "Java's consumer returns it without failing",
    MAYBE_RAN_TWICE,
    handled(1, ship(), basic('nack')),
    handled(1, ship()),
  ),
  story('it acknowledges each', QUIET, ...times(2, () => handled(1, ship(), basic('ack')))),
  story('its payload is unseen', MAYBE_RAN_TWICE, nacked(1, ship()), handled(1, ship())),
  story('it inserts a row', MAYBE_RAN_TWICE, nacked(1, sql(INSERT)), handled(1, sql(INSERT))),
  story('whose values are seen', RAN_TWICE, nacked(1, row('a')), handled(1, row('a'))),
  story('it publishes', MAYBE_RAN_TWICE, nacked(1, publish()), handled(1, publish())),
  story('its first run lost the answer', MAYBE_RESENT, nacked(1, sql(INSERT, LOST)), handled(1, sql(INSERT))),
  ...[ship(), sql(INSERT)].map((each, at) =>
    story(`another comes in between, ${at}`, MAYBE_RAN_TWICE, nacked(1, each), handled(2, each), handled(1, each)),
  ),
  story('it sends one key', QUIET, nacked(1, pay('a', withKey)), handled(1, pay('a', withKey))),
  story(
    'it had rolled back',
    QUIET,
    nacked(1, ...transaction(rollback, INSERT)),
    handled(1, ...transaction(commit, INSERT)),
  ),
  story('it had failed before its write', QUIET, nacked(1), handled(2, sql(INSERT)), handled(1, sql(INSERT))),
  story(
    'the next message has its own publish span',
    QUIET,
    nacked(1, ship(), sql(INSERT)),
    handled(2, ship(), sql(INSERT)),
  ),
  story('one span publishes many', QUIET, ...times(3, () => handled(1, ship(), sql(INSERT), publish()))),
  story('of which one fails', QUIET, nacked(1, pay(), row('a')), handled(1, pay('b'), row('b'))),
  story('two of which ask for the same', MAYBE_RAN_TWICE, handled(1, pay()), handled(1, pay())),
  story('it is copied to two queues', QUIET, nacked(1, sql(INSERT)), consumed('billing', [sql(INSERT)], { sender: 1 })),
  story('it is published again after a loss', RESENT, handled(1, row('a', LOST)), handled(2, row('a'))),
];

export const STORIES = Object.entries({ RERUNS, RABBITMQ, HTTP, RPC, AWS, MESSAGING, MAIL, DATABASE }).flatMap(
  ([protocol, stories]) => stories.map((each) => ({ ...each, name: `${protocol.toLowerCase()}: ${each.name}` })),
);
