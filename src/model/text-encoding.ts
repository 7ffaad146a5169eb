export type TextEncoding = 'utf-8' | 'utf-16le' | 'utf-16be';

/** By byte-order mark, or by the zero bytes that UTF-16 puts beside ASCII. */
export function encodingOf(head: Uint8Array): TextEncoding {
  if (head[0] === 0xff && head[1] === 0xfe) return 'utf-16le';
  if (head[0] === 0xfe && head[1] === 0xff) return 'utf-16be';
  const start = [...head.subarray(0, 8)];
  const zerosAt = (parity: number) =>
    start.length >= 4 && start.every((byte, at) => (byte === 0) === (at % 2 === parity));
  if (zerosAt(1)) return 'utf-16le';
  return zerosAt(0) ? 'utf-16be' : 'utf-8';
}
