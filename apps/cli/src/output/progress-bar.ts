const width = 30;
const clearLine = '\r\x1b[K';

/** Draws on standard error, and only if that is a terminal. `share` is from 0 to 1. */
export function drawProgress(label: string, share: number, amounts: string): void {
  if (!process.stderr.isTTY) return;
  const bar = '#'.repeat(Math.round(share * width)).padEnd(width, '.');
  const line = `${label} [${bar}] ${Math.floor(share * 100)}% ${amounts}`;
  // A line that wraps could not be drawn over.
  process.stderr.write(clearLine + line.slice(0, (process.stderr.columns || 80) - 1));
}

export function clearProgress(): void {
  if (process.stderr.isTTY) process.stderr.write(clearLine);
}
