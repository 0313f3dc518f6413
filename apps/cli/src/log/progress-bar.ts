import type { LogProgress } from '#sdk';

const width = 30;
const clearLine = '\r\x1b[K';

/** Draws on standard error, and only if that is a terminal. */
export function showProgress(label: string, progress: LogProgress | undefined): void {
  if (!process.stderr.isTTY || !progress) return;
  const { sequence, lastSequence } = progress;
  const share = lastSequence > 0n ? Math.min(1, Number(sequence) / Number(lastSequence)) : 1;
  const bar = '#'.repeat(Math.round(share * width)).padEnd(width, '.');
  const line = `${label} [${bar}] ${Math.floor(share * 100)}% ${sequence}/${lastSequence}`;
  // A line that wraps could not be drawn over.
  process.stderr.write(clearLine + line.slice(0, (process.stderr.columns || 80) - 1));
}

export function clearProgress(): void {
  if (process.stderr.isTTY) process.stderr.write(clearLine);
}
