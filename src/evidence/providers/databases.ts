// What is known of databases, their drivers and their schemas.
import type { TransactionStep } from '../../model/attempt.js';
import type { RoutineSigns } from '../../model/span-view.js';
import type { ErrorSign } from '../call-result.js';
import { CONNECTION_SPAN_ENDINGS } from './instrumentations.js';

export const STATEMENT_ATTRIBUTES = ['db.query.text', 'db.statement'];
export const OPERATION_ATTRIBUTES = ['db.operation.name', 'db.operation'];

/** Reads in SQL and MongoDB, and Redis commands that read or only set. No statement that writes starts like one. */
export const ROUTINE: RoutineSigns = {
  attributes: [...STATEMENT_ATTRIBUTES, ...OPERATION_ATTRIBUTES],
  beginnings: [
    ...['select ', 'show ', 'find ', 'getmore ', 'aggregate ', 'count ', 'distinct ', 'hello ', 'ismaster '],
    ...['get ', 'mget ', 'hget', 'hmget ', 'exists ', 'ttl ', 'pttl ', 'smembers ', 'sismember ', 'zrange', 'lrange '],
    ...['setex ', 'hset ', 'expire ', 'pexpire ', 'del ', 'ping ', 'info '],
  ],
  nameEndings: CONNECTION_SPAN_ENDINGS,
};

export const KEY_VALUE_SYSTEM = /^(redis|valkey|memcached)$/;
/** Commands that add again when they run again. Counters and rate limits use them too, so that is a guess. */
export const ACCUMULATING_COMMAND = /^(h?incr(by(float)?)?|decr(by)?|zincrby|[lr]pushx?|xadd|append)$/;
/** Commands that can do anything. */
export const OPAQUE_COMMAND = /^(eval(sha)?|fcall|s?publish|pipeline)$/;

/** Stores in which an INSERT replaces the row with the same key. */
export const INSERT_REPLACES = /^(cassandra|scylla(db)?|hbase)$/;

/** In lower case. */
export const TRANSACTION_STATEMENTS: readonly [RegExp, TransactionStep][] = [
  [/^(begin|start transaction)\b(?!.*\b(insert|update|end)\b)|^set autocommit ?= ?0/, 'BEGIN'],
  [/^(commit|end)\b(?!.*\b(insert|update)\b)/, 'COMMIT'],
  [/^rollback (\w+ )?to\b/, 'ROLLBACK TO'],
  [/^(rollback|abort)\b/, 'ROLLBACK'],
];
/** Where a span has no statement, as in Go's otelsql, its name or its operation tells. */
export const TRANSACTION_SPAN = /(?:^|[ .:])(begin|commit|rollback)(?:_tx)?(?: |$)/i;

/** Tables and counters that record each try, so that a second row or a second step is meant. */
export const RECORD_OF_TRIES =
  /(^|_)(logs?|audits?|audit_trail|attempts?|tries|retries|retry_count|errors?|failures?|metrics|traces|heartbeats?|runs|executions|migrations?|locks?|version|(attempt|error|failure|delivery|receive)_count)$/;
/** A column that exists to be unique for each action. */
export const KEY_COLUMN = /\b\w*(idempoten\w*|dedup\w*|(request|event|message|operation|delivery)_?id)\b/;

/** otelpgx gives the preparing of a statement a span that looks like its execution, within the span of that. */
export const PREPARED_NAME = 'pgx.prepare_stmt.name';

/** Where an instrumentation records a statement's parameters, besides `db.query.parameter.*`. */
export const PARAMETER_ATTRIBUTES = ['db.postgresql.values', 'db.statement.parameters', 'pgx.query.parameters'];

export const DATABASE_ERRORS: readonly ErrorSign[] = [
  {
    sign: /is not queryable|connection is in closed state|Cannot enqueue|connection (is )?already closed|timeout exceeded when trying to connect|acquir\w+ a connection|Connection is not available|connection (pool|slots|acquisition)|Can't connect to|could not connect|Stream isn't writeable|\b(0800[134]|57P03|53300)\b/i,
    outcome: 'not_sent',
    reason: 'connect',
    source: 'pg, mysql2, psycopg, knex, Prisma, HikariCP, ioredis',
  },
  {
    // A driver may say this only if nothing was sent, and several have said it afterwards. database/sql then resends.
    sign: /bad connection/,
    outcome: 'unknown',
    reason: 'error',
    source: "Go's driver.ErrBadConn",
  },
  {
    sign: /\b(40001|40P01|55P03)\b|could not serialize|deadlock|Lock wait timeout|lock timeout|restart transaction|database is locked|SQLITE_BUSY/i,
    outcome: 'refused',
    reason: 'conflict',
    transient: true,
    source: "PostgreSQL's SQLSTATEs, MySQL, SQLite",
  },
  {
    // The server itself stopped the statement, so it was undone.
    sign: /\b57014\b|canceling statement|execution was interrupted|transaction is aborted/i,
    outcome: 'refused',
    reason: 'unavailable',
    source: "PostgreSQL's SQLSTATEs, MySQL",
  },
  {
    sign: /\b23505\b|duplicate (key|entry)|unique constraint|violates|constraint failed/i,
    outcome: 'refused',
    reason: 'conflict',
    source: "PostgreSQL's SQLSTATEs, MySQL, SQLite, SQL Server",
  },
  {
    sign: /\b(57P0[12]|08(00[067]|S01)|40003)\b|terminating connection|closed the connection|connection (to (the )?\S+ )?(is |was |has been )?(closed|lost|terminated|broken|dropped)|CONNECTION_LOST|Lost connection|has gone away|Communications link failure|I\/O error occurred|Broken pipe|invalid connection|result is ambiguous|Exception while reading from stream/i,
    outcome: 'unknown',
    reason: 'reset',
    source: 'pg, libpq, MySQL, JDBC drivers, CockroachDB, Npgsql, ioredis, Neo4j',
  },
  {
    sign: /^\w*time[d_]*out|Query (read|inactivity) timeout|Command timed out|(read|i\/o|operation|socket) time(d )?out|Timeout (expired|exceeded)|(request|query|call) timed out|ETIMEDOUT|deadline exceeded|WriteTimeout|TimeoutE(rror|xception)/i,
    outcome: 'unknown',
    reason: 'timeout',
    source: 'pg, mysql2, ioredis, JDBC drivers, SqlClient, Go, Cassandra',
  },
  {
    sign: /^20(06|13)\b|socket hang up|ECONNRESET|EPIPE|reset by peer|Connection reset|\bEOF\b/,
    outcome: 'unknown',
    reason: 'reset',
    source: 'common wording',
  },
  {
    sign: /ECONNREFUSED|ENOTFOUND|Connection ?refused/i,
    outcome: 'not_sent',
    reason: 'connect',
    source: 'common wording',
  },
  {
    // Each driver has words of its own for a lost answer, and these are in most of them.
    sign: /\b(connection|socket|network|read error|while reading|timed out|timeout)\b/i,
    outcome: 'unknown',
    reason: 'error',
    source: 'common wording',
  },
  // Any other error is the server's answer, whose text can quote anything.
  { sign: /./, outcome: 'refused', reason: 'rejected', source: 'common wording' },
];
