import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LineSorter } from '../../src/hosts/scan/line-sorter.ts';
import { MalformedError } from '../../src/otlp/spans.ts';
import { encode, framed, recodeIds } from '../support/otlp-protobuf.mjs';
import { spansIn } from '../support/otlp-receiver.mjs';
import { recording, requestOf, scan } from '../support/scanning.mjs';

const spans = ['fetch-key-made-inside-loop', 'axios-retry-refused', 'ofetch-429-immediate-resend'].flatMap((name) =>
  spansIn(recording(name)),
);
const request = requestOf(spans, 'café "\\{');
const parts = spans.map((span) => requestOf([span], 'café "\\{'));
const json = JSON.stringify(request);
const lines = parts.map((part) => JSON.stringify(part));
const expected = await scan([request]);

/** A zstd frame of raw blocks. The integration tests read what the Collector really compresses. */
function zstd(content) {
  const bytes = Buffer.from(content);
  const parts = [Buffer.from('28b52ffd0000', 'hex')];
  for (let at = 0; at < bytes.length; at += 1000) {
    const [header, block] = [Buffer.alloc(3), bytes.subarray(at, at + 1000)];
    header.writeUIntLE(block.length * 8 + Number(at + 1000 >= bytes.length), 0, 3);
    parts.push(header, block);
  }
  return Buffer.concat(parts);
}
const afterGap = (content) => Buffer.concat([Buffer.alloc(1500), Buffer.from(content)]);
const inFrames = (messages) => Buffer.concat(messages.map((message) => framed(message)));

test('the sample has findings', () => {
  expect(expected.findings.map(({ rule }) => rule)).toEqual(['key-changed', 'retry-after-ignored']);
});

test.each([
  ['a byte-order mark', `\ufeff${json}`],
  ['UTF-16', Buffer.from(`\ufeff${json}`, 'utf16le')],
  ['big-endian UTF-16', Buffer.from(`\ufeff${json}`, 'utf16le').swap16()],
  ['pretty printing with CRLF', JSON.stringify(request, null, '\t').replaceAll('\n', '\r\n')],
  ['a leading line feed', `\n${json}`],
  ['JSON Lines with blank lines and metrics', `\n\n${lines.join('\r\n\r\n')}\n{"resourceMetrics":[]}\n{}\n`],
  ['joined files that each have a mark', lines.map((line) => `\ufeff${line}`).join('')],
  ['a list of requests', JSON.stringify(parts, null, 2)],
  ['upper-case ids', json.replace(/(?<=Id":")\w+/g, (id) => id.toUpperCase())],
  ['base64 ids', recodeIds(request, 'hex', 'base64')],
  ['times as numbers', json.replace(/(?<=UnixNano":)"(\d+)"/g, '$1')],
  ['integers as strings', json.replace(/(?<="intValue":)\d+/g, '"$&"')],
  [
    'enums as names',
    json.replaceAll('"kind":3', '"kind":"SPAN_KIND_CLIENT"').replaceAll('"code":2', '"code":"STATUS_CODE_ERROR"'),
  ],
  ['snake case', json.replace(/"\w+":/g, (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`))],
  ["Tempo's batches", json.replace('resourceSpans', 'batches')],
  ["Jaeger's OTLP API", { result: request }],
  [
    'gzip in two members',
    Buffer.concat([gzipSync(lines.slice(0, 2).join('\n')), gzipSync(`\n${lines.slice(2).join('\n')}`)]),
  ],
  ["Tempo's second API", { trace: request, metrics: {} }],
  ['a zstd file of many frames', Buffer.concat(lines.map((line) => zstd(`${line}\n`)))],
  ['framed protobuf in a zstd file', zstd(inFrames(parts.map((part) => encode(part))))],
  ['JSON that is compressed message by message', inFrames(['{"resourceLogs":[]}', ...lines].map(zstd))],
  ['protobuf that is compressed message by message', inFrames(parts.map((part) => zstd(encode(part))))],
  ['JSON Lines after a rotation', afterGap(lines.join('\n'))],
  ['pretty JSON after a rotation', afterGap(JSON.stringify(request, null, 1))],
  ['framed protobuf after a rotation', afterGap(inFrames(parts.map((part) => encode(part))))],
  ['compressed messages after a rotation', afterGap(inFrames(lines.map(zstd)))],
  ['a rotated file that was then compressed', gzipSync(afterGap(lines.join('\n')))],
  ['protobuf', encode(request)],
  ['joined protobuf requests', Buffer.concat(parts.map((part) => encode(part)))],
  ['framed protobuf in gzip', gzipSync(Buffer.concat(parts.map((part) => framed(encode(part)))))],
])('%s gives the same report, however it is chunked', async (_, input) => {
  for (const chunkSize of [1, 7, 65_536]) expect(await scan([input], { chunkSize })).toEqual(expected);
});

test.each([
  ['line', `${lines.join('\n')}\n${lines[0].slice(0, 99)}`, `line ${lines.length + 1} is unfinished`],
  ['frame', Buffer.concat([framed(encode(request)), framed(encode(request)).subarray(0, 99)]), 'is unfinished'],
  ['zstd frame', Buffer.concat([zstd(`${json}\n`), zstd(json).subarray(0, 99)]), 'zstd frame is unfinished'],
])("a live file's unfinished last %s is a warning", async (_, input, warning) => {
  const { findings, summary } = await scan([input]);
  expect([findings, summary.notes]).toEqual([expected.findings, [expect.stringContaining(warning)]]);
});

test.each([40, lines[0].indexOf('{"key"'), lines[0].length - 2, lines[0].length - 1])(
  'a line that a rotation cut at byte %i is a warning',
  async (cut) => {
    const { findings, summary } = await scan([afterGap([lines[0].slice(cut), ...lines].join('\n'))], { chunkSize: 7 });
    expect([findings, summary.notes]).toEqual([expected.findings, [expect.stringContaining('lost its start')]]);
  },
);

test.each([0, 0x0a, 0x7b])('a frame whose length ends in the byte %i is found after a rotation', async (last) => {
  const named = (length) => encode(requestOf([{ ...spans[0], name: 'x'.repeat(length) }]));
  const message = named(512 + last - (named(512).length % 256));
  expect([message.length % 256, (await scan([afterGap(framed(message))])).summary.spansRead]).toEqual([last, 1]);
});

test.each([
  [Buffer.alloc(2000), 'it is empty'],
  ['PK\x03\x04 and so on', 'it is an archive'],
  [[{ traceId: 'a1', id: 'a1', timestamp: 1, binaryAnnotations: [] }], "Zipkin's v1 JSON"],
  [{ name: 'GET', context: { trace_id: '0x1' } }, 'console exporter'],
  [{ traceId: 'a1', id: 'a1', timestamp: 1, kind: 2, attributes: {} }, 'no spans of Jaeger or Zipkin'],
  [zstd(json).subarray(0, 300), 'the zstd file is cut off'],
  [Buffer.from('28b52ffd00a8010000', 'hex'), 'zstd window is larger than the limit'],
  [framed(zstd(json).subarray(0, 1300)), 'the message at byte 0: not valid zstd'],
  [framed(Buffer.from(`28b52ffd0038${'02001020'.repeat(600)}`, 'hex')), 'larger than the limit of 64 MiB'],
  ['', 'it is empty'],
  [' \n', 'it holds no traces'],
  ['name,count\n', 'byte 0: not a trace file'],
  [Buffer.from('89504e470d0a1a0a', 'hex'), 'byte 0: not a trace file'],
  ['{"name":"a package"}', 'line 1: this JSON has no resourceSpans'],
  [json.slice(0, -5), 'line 1: the file is cut off'],
  [JSON.stringify(request, null, 1).slice(0, 400), 'the document that starts on line 1 never ends'],
  [`${lines[0]}\n${lines[1].slice(0, 40)}\n${lines[2]}\n`, 'line 2: not valid JSON: the line ends inside a string'],
  [`${lines[0]}\n${lines[1].slice(0, 40)}${lines[2]}`, 'line 2, column 43: not valid JSON'],
  ['[INFO] started\n', 'byte 0: not a trace file'],
  [`${lines[0]}\nWARN something\n`, 'line 2: expected a JSON object'],
  ['{"resourceSpans":\n[,"private"]}', /^line 2, column 2: not valid JSON$/],
  ['{"resourceSpans":[{"scopeSpans":7}]}', 'line 1: resourceSpans[0].scopeSpans: expected a list'],
  [requestOf([{ ...spans[0], kind: 'SPAN_KIND_CLINET' }]), "line 1: a span's kind is neither"],
  [requestOf([{ ...spans[0], traceId: 'xyz' }]), 'spans[0]: the trace id is not 16 bytes'],
  [requestOf([{ ...spans[0], startTimeUnixNano: 'soon' }]), 'spans[0]: the start time is missing'],
  [`{"resourceSpans":${'['.repeat(200)}`, 'nested deeper than the limit of 100'],
  [encode(request).subarray(0, 300), 'byte 300: the file is cut off'],
  [gzipSync(json).subarray(0, 300), 'the gzip file is cut off'],
  [Buffer.from('080000000a0000', 'hex'), 'larger than the limit of 64 MiB'],
])('bad input %# is refused with its place and cause', async (input, message) => {
  await expect(scan([input])).rejects.toThrow(message);
});

test('a document past the size limit is refused', async () => {
  await expect(scan([`{"a":"${'x'.repeat(64 * 2 ** 20)}`], { chunkSize: 2 ** 20 })).rejects.toThrow(
    'larger than the limit',
  );
});

test.each([
  ['JSON', Buffer.from(lines.join('\n'))],
  ['protobuf', encode(request)],
  ['framed protobuf', Buffer.concat(parts.map((part) => framed(encode(part))))],
])('mutated %s is read or refused, and never crashes the reader', async (_, original) => {
  const edit = fc.record({ at: fc.nat(original.length), remove: fc.nat(3), insert: fc.uint8Array({ maxLength: 3 }) });
  const outcomes = new Set();
  await fc.assert(
    fc.asyncProperty(fc.array(edit, { minLength: 1, maxLength: 3 }), fc.boolean(), async (edits, keepLength) => {
      let bytes = original;
      for (const { at, remove, insert } of edits) {
        bytes = Buffer.concat([
          bytes.subarray(0, at),
          insert,
          bytes.subarray(at + (keepLength ? insert.length : remove)),
        ]);
      }
      const error = await scan([bytes]).then(
        () => undefined,
        (thrown) => thrown,
      );
      outcomes.add(error ? 'refused' : 'read');
      if (error) expect(error).toBeInstanceOf(MalformedError);
    }),
    { seed: 7, numRuns: 1500 },
  );
  expect([...outcomes].sort()).toEqual(['read', 'refused']);
});

test('sorting on disk agrees with sorting in memory', () => {
  const sample = fc.sample(fc.string({ unit: 'grapheme', minLength: 1 }), { seed: 8, numRuns: 5000 });
  const sorter = new LineSorter(100);
  for (const line of sample) sorter.add(line);
  expect([...sorter.sorted()]).toEqual(sample.toSorted());
});
