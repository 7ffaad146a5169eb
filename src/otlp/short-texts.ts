// Turning bytes into a string is a call into the runtime, and most of a span's texts are the same few over and over.
const SLOTS = 4096;
const MAX_BYTES = 48;
const HEX_DIGITS = Buffer.from('0123456789abcdef');

const names: string[] = Array(SLOTS).fill('');
const digits = { 8: Array<number>(16).fill(0), 16: Array<number>(32).fill(0) };

/** For text that is neither private nor likely to be new: an attribute's name, a method. */
export function repeatedText(bytes: Buffer, start: number, end: number): string {
  const length = end - start;
  if (length > MAX_BYTES || length < 2) return bytes.toString('utf8', start, end);
  const sample =
    (bytes[start] as number) +
    7 * (bytes[start + (length >> 1)] as number) +
    61 * (bytes[end - 1] as number) +
    251 * (bytes[end - 2] as number);
  const slot = (sample + 509 * length) % SLOTS;
  const known = names[slot] as string;
  let at = 0;
  if (known.length === length) while (at < length && known.charCodeAt(at) === bytes[start + at]) at++;
  if (at === length) return known;
  // An object's keys come back interned, and a store under such a name is the quick kind.
  const [text = ''] = Object.keys({ [bytes.toString('utf8', start, end)]: 0 });
  if (text.length === length) names[slot] = text;
  return text;
}

export function hexText(bytes: Buffer, start: number, end: number): string {
  const length = end - start;
  if (length !== 8 && length !== 16) return bytes.toString('hex', start, end);
  const codes = digits[length];
  for (let at = 0; at < length; at++) {
    const byte = bytes[start + at] as number;
    codes[2 * at] = HEX_DIGITS[byte >> 4] as number;
    codes[2 * at + 1] = HEX_DIGITS[byte & 15] as number;
  }
  return String.fromCharCode.apply(null, codes);
}
