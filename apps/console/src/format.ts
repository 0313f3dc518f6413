export type Ref = { atespace: string; name: string };

/** It holds the templates' golden snapshots, and the actors that build them. */
export const goldenAtespace = 'ate-golden';

/** Only the atespace and the name, as a request wants them. */
export const refOf = (metadata: Ref | undefined): Ref => ({
  atespace: metadata?.atespace ?? '',
  name: metadata?.name ?? '',
});

export const formatRef = (ref: Ref | undefined): string =>
  ref?.atespace ? `${ref.atespace}/${ref.name}` : (ref?.name ?? '');

export const formatCount = (count: number): string => count.toLocaleString('en');

export const plural = (count: number, noun: string): string =>
  `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;

export function formatBytes(size: number | bigint): string {
  const bytes = Number(size);
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
  const power = bytes >= 1 ? Math.floor(Math.log2(bytes) / 10) : 0;
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${units[power]}`;
}

export const formatMs = (ms: number): string =>
  ms < 1000 ? `${Math.round(ms)} ms` : `${Number((ms / 1000).toFixed(1))} s`;

const ageUnits = [
  ['d', 86_400],
  ['h', 3600],
  ['min', 60],
] as const;

export function formatAgo(ms: number): string {
  const seconds = ms / 1000;
  if (seconds < 5) return 'just now';
  const [unit, length] = ageUnits.find(([, length]) => seconds >= length) ?? ['s', 1];
  return `${Math.floor(seconds / length)} ${unit} ago`;
}

/** "Disk limit" for DISK_LIMIT. */
export const sentenceCase = (name: string): string =>
  name.charAt(0).toUpperCase() + name.slice(1).toLowerCase().replaceAll('_', ' ');
