/** Of the automatic instrumentations, those for libraries that Torpor uses. NATS has none. */
const instrumented = 'pg,ioredis';

/**
 * Starts OpenTelemetry if an OTLP endpoint is configured, and gives the function that flushes and stops
 * it. Call it before the instrumented libraries are loaded.
 */
export async function startTelemetry(serviceName: string): Promise<() => Promise<void>> {
  if (!process.env.OTEL_EXPORTER_OTLP_ENDPOINT && !process.env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT) {
    return async () => {};
  }
  process.env.OTEL_NODE_ENABLED_INSTRUMENTATIONS ??= instrumented;
  process.env.OTEL_METRICS_EXPORTER ??= 'none';
  process.env.OTEL_LOGS_EXPORTER ??= 'none';
  const { NodeSDK, resources } = await import('@opentelemetry/sdk-node');
  const { getNodeAutoInstrumentations } = await import('@opentelemetry/auto-instrumentations-node');
  const sdk = new NodeSDK({
    serviceName,
    // Named one by one, because the default set asks cloud metadata addresses.
    resourceDetectors: [resources.envDetector, resources.hostDetector, resources.osDetector],
    instrumentations: getNodeAutoInstrumentations({
      '@opentelemetry/instrumentation-pg': { requireParentSpan: true },
    }),
  });
  sdk.start();
  return () => sdk.shutdown();
}
