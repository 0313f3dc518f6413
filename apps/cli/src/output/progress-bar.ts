const width = 30;
const clearLine = '\r\x1b[K';

/** Draws on standard error, and only if that is a terminal. */
export function drawProgress(
  label: string,
  done: number,
  total: number,
  format: (amount: number) => string = String,
): void {
  if (!process.stderr.isTTY) return;
  const share = total > 0 ? Math.min(1, done / total) : 1;
  const bar = '#'.repeat(Math.round(share * width)).padEnd(width, '.');
  const line = `${label} [${bar}] ${Math.floor(share * 100)}% ${format(done)}/${format(total)}`;
  // A line that wraps could not be drawn over.
  process.stderr.write(clearLine + line.slice(0, (process.stderr.columns || 80) - 1));
}

export function clearProgress(): void {
  if (process.stderr.isTTY) process.stderr.write(clearLine);
}
