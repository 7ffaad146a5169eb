// The store's file. An existing one is never opened here: closing any descriptor of it would drop SQLite's locks.
import { chmodSync, closeSync, openSync, realpathSync, statSync } from 'node:fs';

const OWNER_ONLY = 0o600;

export function createIfAbsent(path: string): void {
  try {
    closeSync(openSync(path, 'wx', OWNER_ONLY));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
}

/** For a file that someone else made, such as a restored backup. SQLite gives new side files the same mode. */
export function makePrivate(path: string): void {
  const target = realpathSync(path);
  for (const file of [target, `${target}-wal`, `${target}-shm`]) {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (stats && stats.mode & 0o077 && stats.uid === process.geteuid?.()) chmodSync(file, OWNER_ONLY);
  }
}

/** Returns a check that the path still leads to this file. SQLite would go on committing to a deleted one. */
export function watchIdentity(path: string): () => void {
  const opened = statSync(path);
  if (!opened.isFile()) throw new Error('it is not a regular file');
  return () => {
    if (statSync(path, { throwIfNoEntry: false })?.ino !== opened.ino) {
      throw new Error('the file was deleted or replaced while it was open');
    }
  };
}
