import { DiagLogLevel, diag } from '@opentelemetry/api';
import { getNodeAutoInstrumentations } from '@opentelemetry/auto-instrumentations-node';
import { OTLPMetricExporter as GrpcExporter } from '@opentelemetry/exporter-metrics-otlp-grpc';
import { OTLPMetricExporter as JsonExporter } from '@opentelemetry/exporter-metrics-otlp-http';
import { OTLPMetricExporter as ProtobufExporter } from '@opentelemetry/exporter-metrics-otlp-proto';
import { type MetricReader, PeriodicExportingMetricReader } from '@opentelemetry/sdk-metrics';
import { NodeSDK, resources, tracing } from '@opentelemetry/sdk-node';
import { endsWithin } from '#concurrency';
import { loggerFor } from './logger.js';
import { recordedMetrics } from './metrics.js';
import { attributesOf, type Origin } from './origin.js';

/** Of the automatic instrumentations, those for what Torpor uses. NATS has none. */
const instrumented = 'pg,ioredis,aws-sdk,runtime-node';

/** A collector that is down must not hold up a shutdown for all of the exporters' retries. */
const flushLimitMs = 3000;

const log = loggerFor('telemetry');

/** The SDK can make a reader from these variables, but not one that takes in `meter`. */
function metricReader({ env } = process): MetricReader {
  const protocol = env.OTEL_EXPORTER_OTLP_METRICS_PROTOCOL || env.OTEL_EXPORTER_OTLP_PROTOCOL;
  const Exporter =
    protocol === 'grpc' ? GrpcExporter : protocol === 'http/json' ? JsonExporter : ProtobufExporter;
  const intervalMs = Number(env.OTEL_METRIC_EXPORT_INTERVAL);
  return new PeriodicExportingMetricReader({
    exporter: new Exporter(),
    exportIntervalMillis: intervalMs > 0 ? intervalMs : undefined,
    metricProducers: [recordedMetrics],
  });
}

/** The SDK tells of a failed export only through this, and by default to nobody. */
function logFailures(): void {
  const report = (detail: string): void =>
    log.warn({ detail }, 'OpenTelemetry failed. Check the OTLP endpoint.');
  diag.setLogger(
    { error: report, warn: report, info: report, debug: report, verbose: report },
    DiagLogLevel.ERROR,
  );
}

export function startExporting(
  origin: Origin,
  signals: { traces: boolean; metrics: boolean },
): () => Promise<void> {
  process.env.OTEL_NODE_ENABLED_INSTRUMENTATIONS ??= instrumented;
  logFailures();
  const sdk = new NodeSDK({
    resource: resources.defaultResource().merge(resources.resourceFromAttributes(attributesOf(origin))),
    // Named one by one, because the automatic set asks cloud metadata addresses.
    resourceDetectors: [resources.envDetector, resources.hostDetector, resources.osDetector],
    instrumentations: getNodeAutoInstrumentations({
      '@opentelemetry/instrumentation-pg': { requireParentSpan: true },
    }),
    // Logs still want trace ids, and the SDK makes none without a processor.
    ...(!signals.traces && { spanProcessors: [new tracing.NoopSpanProcessor()] }),
    metricReaders: signals.metrics ? [metricReader()] : [],
    logRecordProcessors: [],
  });
  sdk.start();
  return async () => {
    await endsWithin(sdk.shutdown(), flushLimitMs);
  };
}
