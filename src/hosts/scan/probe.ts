// `probe`, with the traffic that it reads from trace files.

import { DEFAULT_AUDIT_OPTIONS } from '../../audit/options.js';
import type { Assessment } from '../../boundaries/model.js';
import { assess, type ProbeOptions } from '../../boundaries/probe.js';
import { UpstreamEvidence } from '../../boundaries/traffic.js';
import { Scanner } from './scanner.js';
import { listTraceFiles, readTraceFile } from './trace-files.js';

async function trafficIn(paths: readonly string[], upstream: string, notes: string[]) {
  const warn = (text: string) => void notes.push(text);
  const scanner = new Scanner(DEFAULT_AUDIT_OPTIONS, undefined);
  for (const file of await listTraceFiles(paths, [], warn))
    await readTraceFile(file, { spans: (entries) => scanner.add(entries), warn }, () => {});
  const tally = scanner.finish().inventory.upstreams.get(upstream);
  if (!tally) notes.push(`The traces hold no request to ${upstream}.`);
  const evidence = tally?.evidence ?? new UpstreamEvidence();
  return {
    evidence,
    traffic: { requests: tally?.requests ?? 0, refusals: evidence.refusals, rateLimited: evidence.limited },
  };
}

/**
 * Audits a service against Graceful Boundaries, with at most five GET requests to its origin.
 * It rejects if the service cannot be reached, with an error whose `code` is `UNREACHABLE`.
 *
 * @example
 * const { confirmedLevel, gaps } = await probe('api.example.com', { traces: 'traces.jsonl' });
 */
export function probe(url: string | URL, options: ProbeOptions = {}): Promise<Assessment> {
  return assess(url, options, trafficIn);
}
