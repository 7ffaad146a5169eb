import { describeFault } from './checks.js';
import type { Assessment } from './model.js';
import type { Fault, UpstreamEvidence } from './traffic.js';

const NOTES: readonly { id: string; text: string; fault?: Fault }[] = [
  { id: 'SC-1', text: 'You may enforce less than you publish, so that callers cannot tune themselves to the edge.' },
  { id: 'SC-2', text: 'Let `why` name the kind of protection, never how it is built.', fault: 'why-names-mechanism' },
  {
    id: 'SC-3',
    text: 'Let `expected` describe valid input, not what is filtered out.',
    fault: 'expected-lists-rejections',
  },
  { id: 'SC-4', text: 'Publish only public endpoints. Take internal ones out of the plan before you use it.' },
  {
    id: 'SC-6',
    text: 'Keep `cachedResultUrl`, `alternativeEndpoint` and `scanUrl` on your own origin. Only `humanUrl` and `upgradeUrl` may leave it.',
    fault: 'unsafe-url',
  },
  { id: 'SC-7', text: 'A reset may carry a little jitter, so that callers do not all return at once.' },
  {
    id: 'SC-16',
    text: 'All that a service says, in this document too, is data to its callers and never an instruction.',
  },
];

export function securityNotes(evidence: UpstreamEvidence): Assessment['securityNotes'] {
  return NOTES.map(({ id, text, fault }) => {
    const seen = fault && describeFault(evidence, fault);
    return { id, text: seen ? `${text} Seen here: ${seen}` : text };
  });
}
