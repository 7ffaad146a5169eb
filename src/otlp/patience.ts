const STEP_MS = 250;

/**
 * Calls back once the event loop has had so long to hear an answer, and returns what cancels that. A plain timer would
 * also count the time for which this process was busy, and so blame a peer whose answer is waiting to be read.
 */
export function afterWaiting(timeoutMs: number, giveUp: () => void): () => void {
  const steps = Math.ceil(timeoutMs / STEP_MS);
  let left = steps;
  const timer = setInterval(() => {
    if (--left > 0) return;
    clearInterval(timer);
    giveUp();
  }, timeoutMs / steps);
  return () => clearInterval(timer);
}
