// What is known of instrumentations, by the names of their scopes and spans.
import type { Gap } from '../../model/gaps.js';

/** Instrumentations whose one span covers the client's own resends. */
export const RETRIES_INSIDE_SPAN: readonly { scope: RegExp; gap: Gap }[] = [
  { scope: /^opentelemetry\.instrumentation\.(requests|urllib3)$/, gap: 'retries-in-urllib3' },
  { scope: /^io\.opentelemetry\.apache-http(async)?client/, gap: 'retries-in-apache' },
  { scope: /^io\.opentelemetry\.aws-sdk/, gap: 'retries-in-aws-sdk' },
  { scope: /\/net\/http\/otelhttp$/, gap: 'retries-in-otelhttp' },
  { scope: /instrumentation[-.](kafkajs|confluent_kafka)$/, gap: 'retries-in-kafka' },
  { scope: /^io\.opentelemetry\.grpc-|^opentelemetry\.instrumentation\.grpc$/, gap: 'retries-in-grpc' },
  { scope: /^opentelemetry\.instrumentation\.redis$|instrumentation-ioredis$/, gap: 'retries-in-redis' },
];

/**
 * Those of Python, Java, .NET, PHP and Knex trace statements, and by default not the calls that open and close a transaction.
 * asyncpg sends its steps as statements.
 */
export const HIDES_TRANSACTIONS =
  /^(opentelemetry\.instrumentation\.(?!asyncpg)|io\.opentelemetry\.|OpenTelemetry\.Instrumentation\.|Npgsql|MySqlConnector|@opentelemetry\/instrumentation-knex$)/;

/** Prisma's spans show no BEGIN and no savepoint, and end without an error when their statement fails. */
export const HIDES_FAILURES = /^prisma$/;

/** Client spans that only find, open or prepare something. */
export const CONNECTION_SPAN =
  /(^|[ .:-])connect(ion)?$|^dns\.|\.getConnection$|^sql\.(rows|conn\.(prepare|ping|reset_session))$|^(pool\.acquire|prepare )/i;
export const CONNECTION_SPAN_ENDINGS = ['.connect', '-connect', 'dns.lookup'];
