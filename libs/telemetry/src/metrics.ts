import type { Meter } from '@opentelemetry/api';
import { MeterProvider, type MetricProducer, MetricReader } from '@opentelemetry/sdk-metrics';

class OnDemandReader extends MetricReader {
  protected override async onForceFlush(): Promise<void> {}
  protected override async onShutdown(): Promise<void> {}
}

const reader = new OnDemandReader();

/** Made as this module loads: an instrument from the global API would stay mute if it came before the SDK. */
export const meter: Meter = new MeterProvider({ readers: [reader] }).getMeter('torpor');

/** All that `meter` has recorded since the process began, for a scrape or an export. */
export const recordedMetrics: MetricProducer = reader;

export function observeProcess(): void {
  meter
    .createObservableGauge('process.uptime', { unit: 's', description: 'Time since the process began' })
    .addCallback((result) => result.observe(process.uptime()));
  meter
    .createObservableUpDownCounter('process.memory.usage', { unit: 'By', description: 'Resident memory' })
    .addCallback((result) => result.observe(process.memoryUsage.rss()));
  meter
    .createObservableCounter('process.cpu.time', { unit: 's', description: 'CPU time used' })
    .addCallback((result) => {
      for (const [mode, microseconds] of Object.entries(process.cpuUsage())) {
        result.observe(microseconds / 1e6, { 'cpu.mode': mode });
      }
    });
}
