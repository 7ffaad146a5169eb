import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';

class PullReader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

/** A real meter provider. `points` collects, and gives the data points of one counter. */
export function startMeter(readerOptions) {
  const reader = new PullReader(readerOptions);
  return {
    meterProvider: new MeterProvider({ readers: [reader] }),
    async points(name) {
      const { scopeMetrics } = (await reader.collect()).resourceMetrics;
      const metric = scopeMetrics.flatMap(({ metrics }) => metrics).find(({ descriptor }) => descriptor.name === name);
      return (metric?.dataPoints ?? []).map(({ attributes, value }) => ({ ...attributes, value }));
    },
  };
}
