import type { Progress, Task } from '#backup';
import { TorporError } from '#errors';
import { remark } from '../output/terminal.js';
import { formatBytes } from '../output/units.js';
import { stopSignals } from '../stop-signal.js';

function lineOf({ step, done, total, unit }: Progress): string {
  if (unit === 'bytes') return `${step}: ${formatBytes(done)}B of ${formatBytes(total)}B`;
  return `${step}: ${done} of ${total} messages`;
}

/** On a terminal each step has one line that changes. Elsewhere it gets a new one now and then. */
function progressPrinter(): Task['onProgress'] {
  const { isTTY } = process.stderr;
  let shown = { at: 0, step: '', isOver: false };
  return (progress) => {
    const { step, done, total } = progress;
    const isOver = done >= total;
    const isSameStep = step === shown.step;
    if (isSameStep && (shown.isOver || (!isOver && performance.now() - shown.at < (isTTY ? 100 : 5000))))
      return;
    shown = { at: performance.now(), step, isOver };
    if (isTTY && isSameStep) process.stderr.write('\x1b[A\x1b[2K');
    if (isTTY || isSameStep || isOver) remark(lineOf(progress));
  };
}

/** The first signal lets the work tidy up, and a second of the same kind ends it at once. */
export function interruptibleTask(advice: string): Task {
  const controller = new AbortController();
  const stopped = new TorporError({
    code: 'CANCELLED',
    reason: 'INTERRUPTED',
    message: `Interrupted. ${advice}`,
  });
  for (const name of stopSignals) process.once(name, () => controller.abort(stopped));
  return { signal: controller.signal, onProgress: progressPrinter() };
}
