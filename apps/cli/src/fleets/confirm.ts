import { createInterface } from 'node:readline/promises';
import type { OperationPlan } from '#protocol';
import { badInput } from '../bad-input.js';
import { remark } from '../output/terminal.js';
import { linesOf } from './report.js';

/** Says what is about to happen, and asks if there is somebody to answer. */
export async function confirm(plan: OperationPlan, { yes }: { yes?: boolean }): Promise<void> {
  for (const line of linesOf(plan)) remark(line);
  if (yes || !process.stdin.isTTY || !process.stderr.isTTY) return;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal
    .question('Go on? [y/N] ')
    .catch(() => '')
    .finally(() => terminal.close());
  if (!/^y(es)?$/i.test(answer.trim())) throw badInput('Cancelled. Nothing has changed.');
}
