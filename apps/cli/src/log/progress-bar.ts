import type { LogProgress } from '#sdk';
import { drawProgress } from '../output/progress-bar.js';

export { clearProgress } from '../output/progress-bar.js';

export function showProgress(label: string, progress: LogProgress | undefined): void {
  if (!progress) return;
  const { sequence, lastSequence } = progress;
  const share = lastSequence > 0n ? Math.min(1, Number(sequence) / Number(lastSequence)) : 1;
  drawProgress(label, share, `${sequence}/${lastSequence}`);
}
