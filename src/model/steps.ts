/** Long work that yields wherever it may be paused. */
export type Steps<Result> = Generator<void, Result, void>;

export function withoutPausing<Result>(steps: Steps<Result>): Result {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}
