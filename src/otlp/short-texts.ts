// Turning bytes into a string is a call into the runtime, and most of a span's texts are the same few over and over.
const SLOTS = 4096;
const MAX_BYTES = 48;

const names: string[] = Array(SLOTS).fill('');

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
