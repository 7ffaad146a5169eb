// Prints src/evidence/providers/derived.ts from providers' API descriptions. In a folder $D outside the project:
//   pip install --no-deps --target py botocore google-api-python-client
//   git clone --depth 1 https://github.com/paypal/paypal-rest-api-specifications paypal
//   git clone --depth 1 https://github.com/square/connect-api-specification square
// Then, in the project:
//   node scripts/derive-providers.mjs $D/py/botocore/data $D/py/googleapiclient/discovery_cache/documents \
//     $D/paypal/openapi $D/square/api.json > src/evidence/providers/derived.ts && npm run format
// Read the diff. Google's documents flag no reads, so its verbs are chosen by the first word of their descriptions.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';

const [botocore, google, paypal, square] = process.argv.slice(2);
if (!square) {
  console.error('Usage: derive-providers.mjs BOTOCORE_DATA GOOGLE_DOCUMENTS PAYPAL_OPENAPI SQUARE_API_JSON');
  process.exit(2);
}

/** Names that count as keys at any endpoint, and so need no row. */
const COMMON_TOKEN = /^(client-?(request)?token|idempotencytoken|requestid)$/i;
/** Names that the general rules already take for reads. */
const COMMON_READ =
  /^(batch)?(get|list|describe|search|query|find|lookup|fetch|read|retrieve|count|calculate|validate)/i;

function load(file) {
  const bytes = readFileSync(file);
  return JSON.parse(file.endsWith('.gz') ? gunzipSync(bytes) : bytes);
}

function* documentsIn(folder, name) {
  for (const file of readdirSync(folder, { recursive: true }).sort())
    if (name.test(file)) yield load(join(folder, file));
}

const sorted = (values) => [...new Set(values)].sort();
const literal = (text) => text.replace(/[/.]/g, '\\$&');
const pathPattern = (template) => literal(template.split('?')[0]).replace(/\{[^}]*\}/g, '[^/]+');

function fromBotocore() {
  const actionsByField = new Map();
  const restRows = [];
  const [reads, others] = [new Set(), new Set()];
  for (const { metadata, operations, shapes } of documentsIn(botocore, /service-2\.json(\.gz)?$/)) {
    const isRest = metadata.protocol.startsWith('rest');
    for (const [action, { http, input, readonly }] of Object.entries(operations)) {
      // Some actions that start work or run SQL are marked read-only for the sake of access control.
      if (!COMMON_READ.test(action)) (readonly && !/Start|Execute/.test(action) ? reads : others).add(action);
      for (const [name, member] of Object.entries(shapes[input?.shape]?.members ?? {})) {
        const field = member.locationName ?? name;
        // A token has to be made up by the caller: `…Name` is flagged only so that SDKs invent one.
        if (!member.idempotencyToken || member.location || COMMON_TOKEN.test(field) || /Name$/.test(field)) continue;
        if (isRest) {
          const host = `/(^|\\.)${literal(metadata.endpointPrefix)}\\.([\\w-]+\\.)?amazonaws\\.com:/`;
          restRows.push(`{ field: '${field}', host: ${host}, path: /^${pathPattern(http.requestUri)}$/ }`);
        } else actionsByField.set(field, [...(actionsByField.get(field) ?? []), action]);
      }
    }
  }
  const rpcRows = [...actionsByField].map(([field, actions]) => JSON.stringify({ field, actions: sorted(actions) }));
  // A request does not always name its service, so an action must be read-only in all that have it.
  return { tokens: sorted([...rpcRows, ...restRows]), reads: sorted(reads).filter((action) => !others.has(action)) };
}

function* methodsOf({ methods = {}, resources = {} }) {
  yield* Object.values(methods);
  for (const resource of Object.values(resources)) yield* methodsOf(resource);
}

/** Discovery documents flag no reads, so a custom verb counts if every method with it is described as one. */
function fromGoogle() {
  const [reads, others] = [new Set(), new Set()];
  for (const document of documentsIn(google, /\.json$/))
    for (const { httpMethod, path, description = '' } of methodsOf(document)) {
      const verb = httpMethod === 'POST' && /:(\w+)$/.exec(path)?.[1];
      if (!verb || COMMON_READ.test(verb)) continue;
      const asks = /^(Returns|Gets|Lists|Retrieves|Searches|Queries|Calculates|Computes|Runs an aggregation)\b/;
      (asks.test(description) && !/^(generate|export|create|start)/.test(verb) ? reads : others).add(verb);
    }
  // The verb is IAM's in every API, whatever words each describes it in.
  return sorted([...[...reads].filter((verb) => !others.has(verb)), 'testIamPermissions']);
}

function fromPayPal() {
  const rows = [];
  for (const document of documentsIn(paypal, /\.json$/)) {
    const [, count, unit] = /stores keys for (\d+|three) (hours|days)/.exec(JSON.stringify(document)) ?? [];
    if (!count) continue;
    const hours = (count === 'three' ? 3 : Number(count)) * (unit === 'days' ? 24 : 1);
    const prefixes = sorted(Object.keys(document.paths).map((path) => literal(path.split('/').slice(0, 4).join('/'))));
    rows.push(`{ path: /^(${prefixes.join('|')})(\\/|$)/, hours: ${hours} }`);
  }
  return rows;
}

/** A path of one word, such as `/v2/events`, is a write at too many other providers. */
function fromSquare() {
  return Object.entries(load(square).paths)
    .filter(([, { post }]) => /^(Batch|Bulk)?(Retrieve|Search|Calculate)/.test(post?.operationId ?? ''))
    .map(([path]) => path)
    .filter((path) => path.split('/').length > 3 && !/(\/search|-retrieve|\/calculate|\/status)$/.test(path))
    .sort();
}

const aws = fromBotocore();
const words = (names) => `new Set(${JSON.stringify(names)})`;
console.log(`// Written by scripts/derive-providers.mjs. Change that, not this.

/** Body members that botocore's models flag as \`idempotencyToken\`, besides those with a common name. */
export const AWS_TOKEN_MEMBERS: readonly { field: string; actions?: string[]; host?: RegExp; path?: RegExp }[] = [${aws.tokens}];

/** Actions that botocore's models flag as \`readonly\`, besides those that start with a read word. */
export const AWS_READ_ACTIONS: ReadonlySet<string> = ${words(aws.reads)};

/** Custom verbs that Google's discovery documents describe as reads. */
export const GOOGLE_READ_VERBS: ReadonlySet<string> = ${words(fromGoogle())};

/** How long each of PayPal's APIs keeps a \`PayPal-Request-Id\`, from its OpenAPI description. */
export const PAYPAL_KEY_HOURS: readonly { path: RegExp; hours: number }[] = [${fromPayPal()}];

/** POSTs that Square's OpenAPI description names as reads, where the path does not say so. */
export const SQUARE_READ_PATHS: ReadonlySet<string> = ${words(fromSquare())};`);
