import { observeProcess } from './metrics.js';
import type { Origin } from './origin.js';

/** Without an endpoint the SDK would send to localhost. */
const isExported = (signal: 'TRACES' | 'METRICS', { env } = process): boolean =>
  Boolean(env.OTEL_EXPORTER_OTLP_ENDPOINT || env[`OTEL_EXPORTER_OTLP_${signal}_ENDPOINT`]) &&
  env[`OTEL_${signal}_EXPORTER`] !== 'none' &&
  env.OTEL_SDK_DISABLED?.toLowerCase() !== 'true';

/** Spans that record nothing, and still have the ids that tie together the log lines of one request. */
async function startTraceIds(): Promise<void> {
  const { AlwaysOffSampler, NodeTracerProvider, ParentBasedSampler } = await import(
    '@opentelemetry/sdk-trace-node'
  );
  new NodeTracerProvider({ sampler: new ParentBasedSampler({ root: new AlwaysOffSampler() }) }).register();
}

/**
 * Starts OpenTelemetry, and gives the function that flushes and stops it. Call it before the instrumented
 * libraries are loaded.
 */
export async function startTelemetry(origin: Origin): Promise<() => Promise<void>> {
  observeProcess();
  const signals = { traces: isExported('TRACES'), metrics: isExported('METRICS') };
  if (signals.traces || signals.metrics) return (await import('./otlp.js')).startExporting(origin, signals);
  await startTraceIds();
  return async () => {};
}
