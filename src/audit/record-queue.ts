import type { Interval } from '../model/attempt.js';
import type { IndexKey } from './index-key.js';

const PAGE_BYTES = 16 * 1024;
/** A record: its size, its number of keys, whether it was taken, its reports, when it was added, its times, a link for each key, and its text. */
const [SIZE, KEY_COUNT, TAKEN, REPORTS, ADDED_AT, START, END, LINKS] = [0, 2, 3, 4, 8, 16, 24, 32] as const;
/** A link: the key, the distance back to the next older link in its bucket, and its place among its record's links. */
const [NEXT, BACK, LINK_BYTES] = [8, 12, 13] as const;
const MAX_DISTANCE = 2 ** 32 - 1;
const LINKS_PER_BUCKET = 2;
/** A record with more keys, or a longer text, is refused. */
const MAX_KEYS = 32;
/** These keep a search constant in cost, however many records share a key. */
const [MAX_FOUND, MAX_STEPS] = [256, 2048];
const NOTHING: readonly QueuedRecord[] = [];
const MAX_TEXT = 4000;
const NONE = -1;

export interface QueuedRecord extends Interval {
  keys: IndexKey[];
  addedAt: number;
  text: string;
  /** A bit for each rule that has reported on it. */
  reports: number;
}

export type Wanted = (start: number, end: number) => boolean;

interface Page {
  bytes: Buffer;
  view: DataView;
  used: number;
}

/** One of 16 bits, chosen by a part of the key that does not choose its bucket. */
function bitOf(key: IndexKey): number {
  return 1 << (key >>> 28);
}

/**
 * Small records, oldest first, that can be found by key. They lie in pages of bytes, where they take a fraction of
 * the room of objects and give the garbage collector nothing to trace. An address counts bytes from the first record
 * ever added, so a link to a record that has gone is simply one below the oldest.
 */
export class RecordQueue {
  /** Of the records that have not been taken. */
  size = 0;
  readonly #pages: Page[] = [];
  #firstPage = 0;
  #oldest = 0;
  #buckets = new Float64Array(64).fill(NONE);
  /** By bucket: the bits of the keys in it, and of some that have left. Most searches miss, and then read no page. */
  #keyBits = new Uint16Array(this.#buckets.length);
  #links = 0;

  get bytes(): number {
    const last = this.#pages.at(-1);
    const table = this.#buckets.byteLength + this.#keyBits.byteLength;
    return last ? (this.#pages.length - 1) * PAGE_BYTES + last.used + table : 0;
  }

  /** Returns false for a record that is too large to be kept this way. */
  add(keys: readonly IndexKey[], addedAt: number, times: Interval, text: string, reports = 0): boolean {
    if (keys.length > MAX_KEYS || text.length > MAX_TEXT) return false;
    const textAt = LINKS + keys.length * LINK_BYTES;
    const page = this.#pageWithRoom(textAt + 3 * text.length);
    const { view, used: start } = page;
    const size = textAt + (text ? page.bytes.write(text, start + textAt) : 0);
    view.setUint16(start + SIZE, size, true);
    view.setUint8(start + KEY_COUNT, keys.length);
    view.setUint8(start + TAKEN, 0);
    view.setInt32(start + REPORTS, reports, true);
    view.setFloat64(start + ADDED_AT, addedAt, true);
    view.setFloat64(start + START, times.start, true);
    view.setFloat64(start + END, times.end, true);
    const pageAddress = (this.#firstPage + this.#pages.length - 1) * PAGE_BYTES;
    for (let at = 0, link = start + LINKS; at < keys.length; at++, link += LINK_BYTES) {
      view.setFloat64(link, keys[at] as IndexKey, true);
      view.setUint8(link + BACK, at);
      this.#link(view, link, pageAddress);
    }
    page.used += size;
    this.size++;
    this.#links += keys.length;
    if (this.#links > LINKS_PER_BUCKET * this.#buckets.length) this.#growBuckets();
    return true;
  }

  /** The newest records with this key for which `wanted` holds, oldest first. */
  find(key: IndexKey, wanted?: Wanted, limit = MAX_FOUND): readonly QueuedRecord[] {
    return this.#search(key, wanted, limit, false);
  }

  /** The same, and removes them. */
  take(key: IndexKey, wanted?: Wanted): readonly QueuedRecord[] {
    return this.#search(key, wanted, MAX_FOUND, true);
  }

  /** When the oldest record was added; Infinity if there is none. */
  oldestAddedAt(): number {
    for (let page = this.#pages[0]; page; page = this.#pages[0]) {
      const start = this.#oldest % PAGE_BYTES;
      if (!page.view.getUint8(start + TAKEN)) return page.view.getFloat64(start + ADDED_AT, true);
      this.dropOldest();
    }
    return Number.POSITIVE_INFINITY;
  }

  /** The oldest record, which `oldestAddedAt` must have found. */
  oldest(): QueuedRecord {
    return this.#read(this.#pages[0] as Page, this.#oldest % PAGE_BYTES);
  }

  dropOldest(): void {
    const { view, used } = this.#pages[0] as Page;
    const start = this.#oldest % PAGE_BYTES;
    if (!view.getUint8(start + TAKEN)) this.size--;
    this.#links -= view.getUint8(start + KEY_COUNT);
    const size = view.getUint16(start + SIZE, true);
    this.#oldest += size;
    if (start + size === used) {
      this.#pages.shift();
      this.#oldest = ++this.#firstPage * PAGE_BYTES;
    }
  }

  #pageAt(address: number): Page {
    return this.#pages[Math.floor(address / PAGE_BYTES) - this.#firstPage] as Page;
  }

  #pageWithRoom(needed: number): Page {
    const last = this.#pages.at(-1);
    if (last && last.used + needed < PAGE_BYTES) return last;
    const bytes = Buffer.allocUnsafeSlow(PAGE_BYTES);
    const page = { bytes, view: new DataView(bytes.buffer), used: 0 };
    this.#pages.push(page);
    return page;
  }

  #link(view: DataView, link: number, pageAddress: number): void {
    const key = view.getFloat64(link, true);
    const bucket = (key >>> 0) & (this.#buckets.length - 1);
    const newest = this.#buckets[bucket] as number;
    this.#point(view, link, pageAddress + link, newest);
    this.#keyBits[bucket] = (newest < this.#oldest ? 0 : (this.#keyBits[bucket] as number)) | bitOf(key);
    this.#buckets[bucket] = pageAddress + link;
  }

  /** Makes the link at an address lead to another, or nowhere if that one has gone. */
  #point(view: DataView, link: number, address: number, next: number): void {
    view.setUint32(link + NEXT, next < this.#oldest || address - next > MAX_DISTANCE ? 0 : address - next, true);
  }

  #search(key: IndexKey, wanted: Wanted | undefined, limit: number, removes: boolean): readonly QueuedRecord[] {
    const bucket = (key >>> 0) & (this.#buckets.length - 1);
    if (!((this.#keyBits[bucket] as number) & bitOf(key))) return NOTHING;
    let found: QueuedRecord[] | undefined;
    let bitsMet = 0;
    let newer = NONE;
    let address = this.#buckets[bucket] as number;
    for (let steps = 0; address >= this.#oldest && steps < MAX_STEPS && found?.length !== limit; steps++) {
      const page = this.#pageAt(address);
      const { view } = page;
      const link = address % PAGE_BYTES;
      const distance = view.getUint32(link + NEXT, true);
      const next = distance ? address - distance : NONE;
      const start = link - LINKS - view.getUint8(link + BACK) * LINK_BYTES;
      const keyMet = view.getFloat64(link, true);
      const hasKey = keyMet === key;
      bitsMet |= bitOf(keyMet);
      if (hasKey && view.getUint8(start + TAKEN)) {
        // A link to a record that was taken is cut out of the chain when it is next met.
        if (newer === NONE) this.#buckets[bucket] = next;
        else this.#point(this.#pageAt(newer).view, newer % PAGE_BYTES, newer, next);
      } else {
        newer = address;
        if (hasKey && (!wanted || wanted(view.getFloat64(start + START, true), view.getFloat64(start + END, true)))) {
          found ??= [];
          found.push(this.#read(page, start));
          view.setUint8(start + TAKEN, Number(removes));
          this.size -= Number(removes);
        }
      }
      address = next;
    }
    if (address < this.#oldest) this.#keyBits[bucket] = bitsMet;
    return found?.reverse() ?? NOTHING;
  }

  #read({ bytes, view }: Page, start: number): QueuedRecord {
    const number = (offset: number) => view.getFloat64(start + offset, true);
    const keys = Array.from({ length: view.getUint8(start + KEY_COUNT) }, (_, at) => number(LINKS + at * LINK_BYTES));
    const text = bytes.toString(
      'utf8',
      start + LINKS + keys.length * LINK_BYTES,
      start + view.getUint16(start + SIZE, true),
    );
    const reports = view.getInt32(start + REPORTS, true);
    return { keys, addedAt: number(ADDED_AT), start: number(START), end: number(END), text, reports };
  }

  #growBuckets(): void {
    this.#buckets = new Float64Array(2 * this.#buckets.length).fill(NONE);
    this.#keyBits = new Uint16Array(this.#buckets.length);
    this.#pages.forEach(({ view, used }, at) => {
      for (let start = at ? 0 : this.#oldest % PAGE_BYTES; start < used; start += view.getUint16(start + SIZE, true)) {
        const links = view.getUint8(start + TAKEN) ? 0 : view.getUint8(start + KEY_COUNT);
        for (let n = 0; n < links; n++)
          this.#link(view, start + LINKS + n * LINK_BYTES, (this.#firstPage + at) * PAGE_BYTES);
      }
    });
  }
}
