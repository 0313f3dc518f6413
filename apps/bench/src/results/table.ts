import type { Comparison, Result } from './row.js';

const headings = ['Case', 'Unit', 'n', 'p50', 'p95', 'p99', 'Baseline', 'Its p50', 'Ratio', 'Target'];

export const figure = (value: number): string =>
  value.toLocaleString(
    'en-US',
    value < 1000 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
  );

function judged({ target, ratio, p95Ratio, met }: Comparison): [ratio: string, target: string] {
  if (!target) return [`${figure(ratio)}×`, ''];
  const verdict = met ? 'met' : 'MISSED';
  if ('atLeast' in target) return [`${figure(ratio)}×`, `≥ ${target.atLeast}×, ${verdict}`];
  if (!target.p95AtMost) return [`${figure(ratio)}×`, `≤ ${target.atMost}×, ${verdict}`];
  return [
    `${figure(ratio)}× (p95 ${figure(p95Ratio)}×)`,
    `≤ ${target.atMost}× (p95 ${target.p95AtMost}×), ${verdict}`,
  ];
}

const cellsOf = ({ title, unit, count, p50, p95, p99, baseline }: Result): string[] => [
  title,
  unit,
  ...[count, p50, p95, p99].map(figure),
  ...(baseline ? [baseline.title, figure(baseline.p50), ...judged(baseline)] : ['', '', '', '']),
];

/** Markdown, so that it can go into the docs as it is. */
export function tableOf(results: Result[]): string {
  const rows = [headings, ...results.map(cellsOf)];
  const widths = headings.map((_, column) => Math.max(3, ...rows.map((cells) => cells[column]?.length ?? 0)));
  rows.splice(
    1,
    0,
    widths.map((width) => '-'.repeat(width)),
  );
  return rows
    .map((cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(' | ')} |`)
    .join('\n');
}
