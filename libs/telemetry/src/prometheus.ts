import { resourceFromAttributes } from '@opentelemetry/resources';
import { recordedMetrics } from './metrics.js';
import { attributesOf, type Origin } from './origin.js';

export const prometheusContentType = 'text/plain; version=0.0.4; charset=utf-8';

/** This process's metrics. Each sample names its origin, so that those of many processes can share a page. */
export async function scrapeMetrics(origin: Origin): Promise<string> {
  const { PrometheusSerializer } = await import('@opentelemetry/exporter-prometheus');
  const { resourceMetrics } = await recordedMetrics.collect();
  const [timestamps, resourceLabels, withoutTargetInfo, withoutScopeInfo] = [false, /./, true, true];
  const serializer = new PrometheusSerializer(
    '',
    timestamps,
    resourceLabels,
    withoutTargetInfo,
    withoutScopeInfo,
  );
  return serializer.serialize({ ...resourceMetrics, resource: resourceFromAttributes(attributesOf(origin)) });
}

/** Joins scrapes into one page, on which each metric is described once and its samples stand together. */
export function mergeScrapes(scrapes: string[]): string {
  const families = new Map<string, string[]>();
  for (const block of scrapes.flatMap((scrape) => scrape.split(/^(?=# HELP )/m))) {
    const name = /^# HELP (\S+)/.exec(block)?.[1];
    if (!name) continue;
    const lines = block.split('\n').filter(Boolean);
    const earlier = families.get(name);
    families.set(name, earlier ? earlier.concat(lines.filter((line) => !line.startsWith('#'))) : lines);
  }
  return [...families.values()].map((lines) => `${lines.join('\n')}\n`).join('');
}
