import { diag } from '@opentelemetry/api';

const LIMIT_MS = 2000;

/** Sends the last spans when the process is told to stop. It then ends as it would have without this. */
export function flushOnSigterm(flush: () => PromiseLike<unknown>): void {
  const flushed = async () => {
    try {
      await flush();
    } catch (error) {
      diag.warn('retry-audit: could not send the last spans', error);
    }
  };
  // First and once: some libraries end the process only if they find no listener but their own.
  process.prependOnceListener('SIGTERM', () => {
    if (process.listenerCount('SIGTERM')) {
      process.once('beforeExit', flushed);
      return;
    }
    const limit = new Promise((resolve) => setTimeout(resolve, LIMIT_MS));
    Promise.race([flushed(), limit]).then(() => process.kill(process.pid, 'SIGTERM'));
  });
}
