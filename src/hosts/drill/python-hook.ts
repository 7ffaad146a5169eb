// The proxy's end of the hook in ./python, which spares a Python program its waits and says which test is running.
import { appendFileSync, closeSync, cpSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { Fault } from '../../model/drill.js';

/** What a program says before it sends a request. */
export interface Sender {
  /** How far its own clock is ahead. */
  leadMs: number;
  testCall: string[];
}

type News = (Sender & { port: number }) | { skippedMs: number };

/** Nobody reads the failures of a round, and pytest takes longer to format one than to run most tests. */
const PYTEST_OPTIONS = '--tb=no --maxfail=0';

/** The hook's folder lasts for the whole drill, since later rounds need the sleeps of the plain run. */
export function installPythonHook(folder: string): string {
  cpSync(join(__dirname, 'python'), folder, { recursive: true });
  writeFileSync(join(folder, 'usual-sleeps'), '');
  return folder;
}

/** For one round. */
export class PythonHook {
  /** What the command's environment needs. */
  readonly variables: NodeJS.ProcessEnv;
  readonly #folder: string;
  readonly #senders = new Map<number | undefined, Sender>();
  #news: number | undefined;
  #halfLine = '';
  #skippedMs = 0;

  constructor(hookFolder: string, fault: Fault | undefined, ports: number[]) {
    const { PYTHONPATH, PYTEST_ADDOPTS = '' } = process.env;
    this.#folder = join(hookFolder, 'round');
    rmSync(this.#folder, { recursive: true, force: true });
    mkdirSync(this.#folder);
    writeFileSync(join(this.#folder, 'plan'), JSON.stringify({ fault, ports }));
    this.#news = openSync(join(this.#folder, 'news'), 'w+');
    this.variables = { PYTHONPATH: [hookFolder, PYTHONPATH].filter(Boolean).join(delimiter) };
    if (fault) this.variables.PYTEST_ADDOPTS = `${PYTEST_ADDOPTS} ${PYTEST_OPTIONS}`;
  }

  /** The waits that all processes have skipped so far, so the proxy's clock is behind none of theirs. */
  skippedMs(): number {
    this.#readNews();
    return this.#skippedMs;
  }

  /** Of the request that has just come from this port. `undefined` for a program without the hook. */
  takeSender(clientPort: number | undefined): Sender | undefined {
    this.#readNews();
    const sender = this.#senders.get(clientPort);
    this.#senders.delete(clientPort);
    return sender;
  }

  countFault(): void {
    appendFileSync(join(this.#folder, 'faults'), '.');
  }

  /** Marks the connection from this port until `held` has resolved. */
  async withhold(clientPort: number | undefined, held: Promise<unknown>): Promise<void> {
    const mark = join(this.#folder, `withheld-${clientPort}`);
    writeFileSync(mark, '');
    await held;
    rmSync(mark, { force: true });
  }

  close(): void {
    if (this.#news !== undefined) closeSync(this.#news);
    this.#news = undefined;
  }

  #readNews(): void {
    if (this.#news === undefined) return;
    // A descriptor is read from where the last read ended.
    const lines = (this.#halfLine + readFileSync(this.#news, 'utf8')).split('\n');
    this.#halfLine = lines.pop() as string;
    for (const news of lines.map((line) => JSON.parse(line) as News)) {
      if ('port' in news) this.#senders.set(news.port, news);
      else this.#skippedMs += news.skippedMs;
    }
  }
}
