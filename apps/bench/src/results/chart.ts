import type { Result } from './row.js';
import { figure } from './table.js';

type Bar = { title: string; ratio: number; target: number; isFloor: boolean; met: boolean };

const [width, left, right, top, rowHeight] = [1140, 690, 70, 44, 26];
const colours = { met: '#2a7d4f', missed: '#c2410c', ink: '#1f2328', faint: '#d0d7de' };

const asText = (text: string): string => text.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);

function barsOf({ title, baseline }: Result): Bar[] {
  if (!baseline?.target) return [];
  const { ratio, target, met = false } = baseline;
  const isFloor = 'atLeast' in target;
  return [{ title, ratio, met, isFloor, target: isFloor ? target.atLeast : target.atMost }];
}

/** An SVG of each row that has a target: its ratio to the baseline beside that target, on a log scale. */
export function chartOf(results: Result[]): string {
  const bars = results.flatMap(barsOf);
  const powers = [0, ...bars.flatMap(({ ratio, target }) => [ratio, target].map(Math.log10))];
  const [lowest, highest] = [Math.ceil(Math.min(...powers)) - 1, Math.floor(Math.max(...powers)) + 1];
  const x = (ratio: number): number =>
    Math.round(left + ((Math.log10(ratio) - lowest) / (highest - lowest)) * (width - left - right));
  const bottom = top + bars.length * rowHeight;

  const grid = Array.from({ length: highest - lowest + 1 }, (_, step) => 10 ** (lowest + step)).map(
    (ratio) =>
      `<path d="M${x(ratio)} ${top}V${bottom}" stroke="${colours.faint}"/>` +
      `<text x="${x(ratio)}" y="${bottom + 16}" text-anchor="middle">${figure(ratio)}×</text>`,
  );
  const rows = bars.map(({ title, ratio, target, isFloor, met }, index) => {
    const y = top + (index + 0.5) * rowHeight;
    const colour = met ? colours.met : colours.missed;
    return (
      `<text x="${left - 12}" y="${y + 4}" text-anchor="end">${asText(title)}</text>` +
      `<path d="M${x(target)} ${y}H${x(ratio)}" stroke="${colour}" stroke-width="2"/>` +
      `<path d="M${x(target) + (isFloor ? 5 : -5)} ${y - 8}H${x(target)}v16h${isFloor ? 5 : -5}" fill="none" stroke="${colours.ink}" stroke-width="1.5"/>` +
      `<circle cx="${x(ratio)}" cy="${y}" r="5" fill="${colour}"/>` +
      `<text x="${width - 8}" y="${y + 4}" text-anchor="end" fill="${colour}">${figure(ratio)}×</text>`
    );
  });
  const legend =
    'Torpor ÷ baseline, at the median. A bracket is the target, open to the side that meets it. Orange is a miss.';
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${bottom + 28}" font-family="sans-serif" font-size="12" fill="${colours.ink}">`,
    '<title>Each ratio to its baseline, beside its target</title>',
    '<rect width="100%" height="100%" fill="#fff"/>',
    `<text x="${width / 2}" y="22" text-anchor="middle">${legend}</text>`,
    ...grid,
    ...rows,
    '</svg>\n',
  ].join('\n');
}
