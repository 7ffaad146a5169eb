const NOT_RECORD = 0;
const RECORD = 1;

/** Spans that the sampler would drop still reach the span processors, and are still not exported. */
export function recordingEverything(sampler) {
  return {
    shouldSample(...args) {
      const result = sampler.shouldSample(...args);
      return result.decision === NOT_RECORD ? { ...result, decision: RECORD } : result;
    },
    toString: () => `RecordingEverything{${sampler}}`,
  };
}
