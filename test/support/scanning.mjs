import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { auditSchema } from '../../src/audit/options.ts';
import { Scanner } from '../../src/hosts/scan/scanner.ts';
import { readTraces } from '../../src/hosts/scan/trace-stream.ts';
import { buildReport } from '../../src/report/build.ts';
import { ROOT, runNode } from './processes.mjs';

export const CLI = join(ROOT, 'dist/cli/main.js');
export const cli = (args, options) => runNode([CLI, ...args], options);

export const corpusPath = (...parts) => join(ROOT, 'test/fixtures/corpus', ...parts);
export const recording = (scenario, tier = 'headers') => JSON.parse(readFileSync(corpusPath(tier, `${scenario}.json`)));
export const TRUTH = JSON.parse(readFileSync(corpusPath('truth.json')));

async function* inChunks(bytes, size) {
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

/** Scans files' contents in this process. An input is bytes, text, or an OTLP request as an object. */
export async function scan(inputs, { options = {}, chunkSize = 65_536, ...settings } = {}) {
  const scanner = new Scanner(auditSchema(z).parse(options), undefined);
  const notes = [];
  for (const input of inputs) {
    const bytes = Buffer.from(typeof input === 'string' || input instanceof Uint8Array ? input : JSON.stringify(input));
    await readTraces(inChunks(bytes, chunkSize), {
      spans: (spans) => scanner.add(spans),
      warn: (note) => notes.push(note),
    });
  }
  return buildReport(scanner.finish(), { failOn: 'error', minConfidence: 'likely', baseline: [], notes, ...settings });
}

export const keyValues = (attributes) =>
  Object.entries(attributes).map(([key, value]) => ({
    key,
    value: { [typeof value === 'number' ? 'intValue' : 'stringValue']: value },
  }));

export function requestOf(spans, service = 'example-app') {
  return {
    resourceSpans: [{ resource: { attributes: keyValues({ 'service.name': service }) }, scopeSpans: [{ spans }] }],
  };
}

const EPOCH_MS = 1_790_000_000_000;
const hex = (number, length) => number.toString(16).padStart(length, '0');

/** A stock client span in OTLP/JSON. Times are in milliseconds; span 1 is the root. */
export function clientSpan(
  id,
  start,
  status,
  { trace = 1, path = '/charges', method = 'POST', attributes = {}, ...rest } = {},
) {
  return {
    traceId: hex(trace, 32),
    spanId: hex(id, 16),
    parentSpanId: hex(1, 16),
    name: method,
    kind: 3,
    startTimeUnixNano: `${EPOCH_MS + start}000000`,
    endTimeUnixNano: `${EPOCH_MS + start + 10}000000`,
    attributes: keyValues({
      'http.request.method': method,
      'url.full': `https://api.example${path}`,
      'http.response.status_code': status,
      ...attributes,
    }),
    ...rest,
  };
}

export function rootSpan(end, trace = 1) {
  const times = { startTimeUnixNano: `${EPOCH_MS}000000`, endTimeUnixNano: `${EPOCH_MS + end}000000` };
  return { traceId: hex(trace, 32), spanId: hex(1, 16), name: 'job', kind: 1, ...times };
}

/** A write that gets a 502 and is sent again. */
export const resend = (details) => [clientSpan(2, 0, 502, details), clientSpan(3, 200, 200, details)];
