import { present } from '#domain';
import { ListStackRevisionsResponseSchema, type Stack, type StackPlan, type StackRevision } from '#protocol';
import { badInput } from '../bad-input.js';
import { refOf, targetOf } from '../commands/names.js';
import { type Action, run } from '../commands/run.js';
import type { Flags, Session } from '../commands/session.js';
import { wholeSeconds } from '../flags/durations.js';
import type { Ref } from '../kinds/kind.js';
import { stack as stackKind } from '../kinds/stack.js';
import { printMessage } from '../output/resources.js';
import { formatTable } from '../output/table.js';
import { remark, write } from '../output/terminal.js';
import { formatTimestamp } from '../output/units.js';
import { awaitRollout } from './follow.js';
import { printSteps } from './report.js';

type StackFlags = Flags & {
  dryRun?: boolean;
  detach?: boolean;
  to?: number;
  role?: string;
  replicas?: number;
  step?: number;
  interval?: number;
};

type Revised = { stack?: Stack; changed: boolean; plan?: StackPlan };

const defaultIntervalMs = 10_000;

const onStack = (work: (session: Session<StackFlags>, stack: Ref) => Promise<void>): Action =>
  run<StackFlags>((session, words) => {
    const [name = '', ...more] =
      words.length > 1 && /^stacks?$/.test(words[0] ?? '') ? words.slice(1) : words;
    if (more.length > 0) throw badInput('Name one stack. For a role of it, use --role.');
    return work(session, targetOf(stackKind, name, session.flags.atespace));
  });

async function follow(session: Session<StackFlags>, ref: Ref): Promise<void> {
  const stack = await awaitRollout(session, ref);
  if (stack.status?.message) remark(stack.status.message);
  await session.report(stackKind, ref, `is READY at revision ${stack.status?.revision}`, stack);
}

async function conclude(session: Session<StackFlags>, { stack, changed, plan }: Revised): Promise<void> {
  if (session.flags.dryRun) return printSteps(session, present(plan));
  const ref = refOf(present(stack));
  const outcome = changed ? `has the new revision ${stack?.status?.revision}` : 'unchanged';
  return session.flags.detach ? session.report(stackKind, ref, outcome, stack) : follow(session, ref);
}

export const status = onStack(follow);

export const history = onStack(async ({ client, format }, stack) => {
  const response = await client.stacks.listStackRevisions({ stack });
  if (format) return printMessage(ListStackRevisionsResponseSchema, response, format);
  const table = formatTable<StackRevision>(
    {
      REVISION: ({ number }) => number,
      TIME: ({ createTime }) => formatTimestamp(createTime),
      BY: ({ principal }) => principal,
      ROLES: ({ spec }) =>
        spec?.roles.map(({ name, replicas, template }) => `${name}=${replicas}*${template}`).join(','),
      CAUSE: ({ cause }) => cause,
    },
    response.revisions,
  );
  await write(table);
});

export const undo = onStack(async (session, stack) => {
  const { to: revision, dryRun } = session.flags;
  await conclude(session, await session.client.stacks.rollBackStack({ stack, revision, dryRun }));
});

export const goOn = onStack(async (session, ref) => {
  const { stack } = await session.client.stacks.continueStack({ stack: ref });
  await (session.flags.detach ? session.report(stackKind, ref, 'goes on', stack) : follow(session, ref));
});

export const scale = onStack(async (session, stack) => {
  const { role: target, replicas, step, interval, dryRun } = session.flags;
  if (target === '') throw badInput('--role is empty. Leave it out to scale the whole stack.');
  if (interval && step === undefined)
    throw badInput('--interval is the time between steps. Give --step too.');
  const pace =
    step === undefined ? undefined : { step, intervalSeconds: wholeSeconds(interval ?? defaultIntervalMs) };
  await conclude(session, await session.client.stacks.scaleStack({ stack, target, replicas, pace, dryRun }));
});
