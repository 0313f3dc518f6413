import { isAtWork, present } from '#domain';
import { TorporError } from '#errors';
import { type FleetOperation, FleetOperationSchema, OperationState } from '#protocol';
import { refOf } from '../commands/names.js';
import type { Session } from '../commands/session.js';
import { watchToRest } from '../commands/watch-to-rest.js';
import { nameOf, type Ref } from '../kinds/kind.js';
import { drawProgress } from '../output/progress-bar.js';
import { documentOf, printDocument } from '../output/resources.js';
import { remark, say } from '../output/terminal.js';
import { currentProgress, doneOf, problemsOf, summaryOf, totalOf } from './report.js';

const lineIntervalMs = 5000;

/** A bar on a terminal, and otherwise a line now and then. */
function progressTeller(): (operation: FleetOperation) => void {
  let toldAt = performance.now();
  return (operation) => {
    const [done, total] = [doneOf(currentProgress(operation)), totalOf(operation)];
    const label = nameOf(operation.metadata);
    if (process.stderr.isTTY) drawProgress(label, done, total);
    else if (performance.now() - toldAt > lineIntervalMs) {
      remark(`${label}: ${done} of ${total}`);
      toldAt = performance.now();
    }
  };
}

/** Waits until it is halted or done. */
export const awaitRest = (session: Session, ref: Ref): Promise<FleetOperation> =>
  watchToRest<FleetOperation>(session, `operation ${nameOf(ref)}`, {
    async *watch(signal) {
      for await (const update of session.client.operations.watchOperation({ operation: ref }, { signal }))
        yield present(update.operation);
    },
    goesOn: isAtWork,
    tell: progressTeller(),
  });

/** Follows an operation that has been set going, and fails unless every actor is then as wanted. */
export async function follow(
  session: Session & { flags: { detach?: boolean } },
  started: FleetOperation,
): Promise<void> {
  const name = nameOf(started.metadata);
  if (session.flags.detach) return print(session, started, 'is running');
  remark(`Operation ${name} runs on the server. "torpor halt operation ${name}" stops it.`);
  const operation = await awaitRest(session, refOf(started));
  const { state, halt, undo } = present(operation.status);
  const progress = currentProgress(operation);
  for (const line of problemsOf(progress)) remark(line);
  const outcome = state === OperationState.HALTED ? 'halted' : undo ? 'undone' : 'done';
  await print(session, operation, `${outcome}: ${summaryOf(progress)}`);

  const mayBeUndone = operation.spec?.action.case === 'upgrade' && !undo && progress.changed > 0;
  const undoing = mayBeUndone ? `"torpor undo operation ${name}" rewinds the actors that it moved.` : '';
  const ways = halt ? `${halt.message} "torpor continue operation ${name}" goes on. ${undoing}` : undoing;
  const missed = progress.failed + progress.skipped;
  if (halt && halt.reason !== 'CANARIES_PASSED') throw incomplete(ways);
  if (ways) remark(ways.trim());
  if (!halt && missed > 0)
    throw incomplete(`${missed} of the actors ${missed === 1 ? 'is' : 'are'} not as wanted.`);
}

async function print({ format }: Session, operation: FleetOperation, outcome: string): Promise<void> {
  if (format) await printDocument(documentOf({ schema: FleetOperationSchema }, operation), format);
  else say(`operation ${nameOf(operation.metadata)} ${outcome}`);
}

const incomplete = (message: string): TorporError =>
  new TorporError({ code: 'ABORTED', reason: 'OPERATION_INCOMPLETE', message: message.trim() });
