import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { infra } from './tools.js';

const read = (file: string) => parse(readFileSync(infra(`monitoring/${file}`), 'utf8'));

export const alertRules: { alert: string; expr: string }[] = read('alerts.yaml').groups.flatMap(
  ({ rules }) => rules,
);

export const dashboardQueries: string[] = read('dashboard.json').panels.flatMap(({ targets }) =>
  targets.map(({ expr }) => expr.replaceAll('$__rate_interval', '5m')),
);

/** The metrics that a query reads, each of which has a selector here, and the labels that it selects or groups by. */
export function namesIn(query: string) {
  const all = (pattern: RegExp) => [...query.matchAll(pattern)].flatMap(([, names]) => names.split(', '));
  return {
    metrics: all(/(\w+)\{/g),
    labels: [...all(/(\w+)(?:=~?|![=~])"/g), ...all(/\bby \(([^)]+)\)/g)],
  };
}
