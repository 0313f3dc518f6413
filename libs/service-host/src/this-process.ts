import { hostname } from 'node:os';
import { create } from '@bufbuild/protobuf';
import {
  type ReportHealthResponse,
  ReportHealthResponseSchema,
  type ReportMetricsResponse,
  ReportMetricsResponseSchema,
} from '#protocol';
import { type Origin, scrapeMetrics } from '#telemetry';
import type { DependencyWatch } from './dependencies.js';

/** What this process says about itself, over HTTP and over NATS alike. */
class ThisProcess {
  phase: 'starting' | 'serving' | 'stopping' = 'starting';
  origin: Origin = { name: 'torpor', instance: `${hostname()}-${process.pid}` };
  readonly services = new Map<string, DependencyWatch[]>();
  /** Why each service that cannot start yet cannot. */
  readonly waits = new Map<string, string>();

  async health(): Promise<ReportHealthResponse> {
    const services = [...this.services].map(async ([name, watches]) => {
      const dependencies = await Promise.all(watches.map((watch) => watch.health()));
      const failing = dependencies.filter(({ cause }) => cause).map((dependency) => dependency.name);
      const lack = failing.length > 0 ? `needs ${failing.join(', ')}` : '';
      const phase = this.waits.has(name) ? `${this.phase}: ${this.waits.get(name)}` : this.phase;
      return { name, dependencies, cause: this.phase === 'serving' ? lack : phase };
    });
    return create(ReportHealthResponseSchema, {
      process: this.identity(),
      services: await Promise.all(services),
    });
  }

  async metrics(): Promise<ReportMetricsResponse> {
    return create(ReportMetricsResponseSchema, {
      process: this.identity(),
      text: await scrapeMetrics(this.origin),
    });
  }

  private identity(): { instance: string; services: string[] } {
    return { instance: this.origin.instance, services: [...this.services.keys()] };
  }
}

export const thisProcess = new ThisProcess();
