import {
  type RoleStatus,
  type Stack,
  StackAction,
  type StackPlan,
  StackPlanSchema,
  type StackStep,
} from '#protocol';
import type { Session } from '../commands/session.js';
import { printMessage } from '../output/resources.js';
import { say } from '../output/terminal.js';

export const countOf = ({ status }: Stack, field: Exclude<keyof RoleStatus, 'name' | `$${string}`>): number =>
  (status?.roles ?? []).reduce((sum, role) => sum + role[field], 0);

function lineOf({ action, kind, name, changes, loss }: StackStep): string {
  const why = changes.length > 0 ? ` (${changes.join(', ')})` : '';
  return `${StackAction[action].toLowerCase()} ${kind} ${name}${why}${loss && `: DISCARDS ${loss}`}`;
}

export const linesOfPlan = (plan: StackPlan | undefined): string[] => plan?.steps.map(lineOf) ?? [];

export async function printSteps({ format }: Session, plan: StackPlan): Promise<void> {
  if (format) return printMessage(StackPlanSchema, plan, format, { alwaysEmitImplicit: true });
  for (const line of linesOfPlan(plan)) say(line);
  say(`${plan.steps.length === 0 ? 'No step is needed. ' : ''}This was a dry run, and nothing has changed.`);
}
