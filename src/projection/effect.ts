import type { Effect } from '../model/attempt.js';
import type { HeaderMap } from '../model/span-view.js';
import { asksOnly } from './named-operation.js';
import { ANTHROPIC_INFERENCE, PATH_EFFECTS, REFINED_READ } from './providers.js';

const READ_METHODS = new Set(['GET', 'HEAD', 'QUERY', 'SEARCH', 'PROPFIND', 'REPORT']);
const IDEMPOTENT_METHODS = new Set(['PUT', 'DELETE']);

/** What a request does, as far as its method and URL tell. */
export function effectOfEndpoint(
  method: string,
  upstream: string,
  path: string,
  headers: HeaderMap,
  client: string | undefined,
): Effect {
  if (READ_METHODS.has(method)) return 'read';
  if (IDEMPOTENT_METHODS.has(method)) return 'idempotent';
  if (method === 'PATCH') return 'write';
  if (method !== 'POST') return 'harmless';

  const bare = path.endsWith('/') ? path.slice(0, -1) : path;
  const known = PATH_EFFECTS.find((entry) => entry.path.test(bare))?.effect;
  if (known) return known;
  const { path: inferencePath, host, header } = ANTHROPIC_INFERENCE;
  if (inferencePath.test(bare) && (headers.has(header) || host.test(upstream) || client === 'anthropic'))
    return 'metered';
  return asksOnly(bare) || REFINED_READ.test(bare) ? 'read' : 'write';
}
