import { present } from '#domain';
import {
  type ActorProblem,
  type FleetOperation,
  type OperationPlan,
  OperationPlanSchema,
  type OperationProgress,
} from '#protocol';
import type { Session } from '../commands/session.js';
import { nameOf } from '../kinds/kind.js';
import { printMessage } from '../output/resources.js';
import { say } from '../output/terminal.js';

export const currentProgress = ({ status }: FleetOperation): OperationProgress =>
  present(status?.undo ?? status?.progress);

export const doneOf = ({ changed, unchanged, skipped, failed }: OperationProgress): number =>
  changed + unchanged + skipped + failed;

/** An estimate while it runs, since actors may begin or cease to match. */
export function totalOf(operation: FleetOperation): number {
  const { undo, progress, matched } = present(operation.status);
  return Math.max(doneOf(currentProgress(operation)), undo ? present(progress).changed : matched);
}

export function summaryOf(progress: OperationProgress, changed = 'changed'): string {
  const others = (['unchanged', 'skipped', 'failed'] as const).filter((result) => progress[result] > 0);
  return [`${progress.changed} ${changed}`, ...others.map((result) => `${progress[result]} ${result}`)].join(
    ', ',
  );
}

const listed = (what: string, problems: ActorProblem[], count: number): string[] => [
  ...problems.map(({ actor, failure }) => `${nameOf(actor)} ${what}: ${failure?.message}`),
  ...(count > problems.length ? [`and ${count - problems.length} more ${what}`] : []),
];

export const problemsOf = ({ skips, skipped, failures, failed }: OperationProgress): string[] => [
  ...listed('skipped', skips, skipped),
  ...listed('failed', failures, failed),
];

export function linesOf({ expected, examples, notes }: OperationPlan): string[] {
  const progress = present(expected);
  const more = progress.changed > examples.length ? ` and ${progress.changed - examples.length} more` : '';
  return [
    `${summaryOf(progress, 'to change')}${examples.length > 0 ? `. To change: ${examples.map(nameOf).join(', ')}${more}` : ''}`,
    ...notes,
    ...problemsOf(progress),
  ];
}

export async function printPlan({ format }: Session, plan: OperationPlan): Promise<void> {
  if (format) return printMessage(OperationPlanSchema, plan, format, { alwaysEmitImplicit: true });
  for (const line of linesOf(plan)) say(line);
  say('This was a dry run, and nothing has changed.');
}
