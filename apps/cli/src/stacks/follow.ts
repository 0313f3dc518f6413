import { isUnderWay, present } from '#domain';
import { TorporError } from '#errors';
import { type Stack, StackPhase } from '#protocol';
import type { Session } from '../commands/session.js';
import { watchToRest } from '../commands/watch-to-rest.js';
import { nameOf, type Ref } from '../kinds/kind.js';
import { remark } from '../output/terminal.js';
import { countOf } from './report.js';

function progressOf(stack: Stack): string {
  const { revision, message } = present(stack.status);
  const [wanted, updated, existing] = (['wanted', 'updated', 'existing'] as const).map((field) =>
    countOf(stack, field),
  );
  return `revision ${revision}: ${updated} of ${wanted} members up to date, ${existing} in all. ${message}`.trim();
}

/** Fails unless the stack ends up READY. */
export async function awaitRollout(session: Session, ref: Ref): Promise<Stack> {
  const name = nameOf(ref);
  let told = '';
  const stack = await watchToRest<Stack>(session, `stack ${name}`, {
    async *watch(signal) {
      for await (const update of session.client.stacks.watchStack({ stack: ref }, { signal }))
        yield present(update.stack);
    },
    goesOn: isUnderWay,
    tell(latest) {
      const line = progressOf(latest);
      if (line !== told && latest.status?.roles.length) remark(`${name} ${line}`);
      told = line;
    },
  });
  const { phase, message } = present(stack.status);
  if (phase === StackPhase.READY) return stack;
  const ways = `"torpor rollout undo ${name}" goes back, and "torpor rollout continue ${name}" tries again.`;
  throw new TorporError({
    code: 'ABORTED',
    reason: `STACK_${StackPhase[phase]}`,
    message:
      `The stack ${name} is ${StackPhase[phase]}. ${phase === StackPhase.DELETING ? '' : `${message} ${ways}`}`.trim(),
  });
}
