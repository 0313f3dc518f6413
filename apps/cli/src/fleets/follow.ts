import { create } from '@bufbuild/protobuf';
import { backoff, pause } from '#concurrency';
import { isAtWork, present } from '#domain';
import { hasCode, messageOf, TorporError } from '#errors';
import { type FleetOperation, FleetOperationSchema, LogProgressSchema, OperationState } from '#protocol';
import { refOf } from '../commands/names.js';
import type { Session } from '../commands/session.js';
import { nameOf, type Ref } from '../kinds/kind.js';
import { clearProgress, showProgress } from '../log/progress-bar.js';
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
    if (process.stderr.isTTY)
      showProgress(label, create(LogProgressSchema, { sequence: BigInt(done), lastSequence: BigInt(total) }));
    else if (performance.now() - toldAt > lineIntervalMs) {
      remark(`${label}: ${done} of ${total}`);
      toldAt = performance.now();
    }
  };
}

/** Waits until it is halted or done, across outages. The time limit is on a wait without progress. */
export async function awaitRest({ client, flags }: Session, ref: Ref): Promise<FleetOperation> {
  const tell = progressTeller();
  let latest: { version?: bigint; at: number } = { at: performance.now() };
  const isOverdue = (): boolean => performance.now() - latest.at > flags.timeout;
  for (let outages = 0; !isOverdue(); outages++) {
    const call = new AbortController();
    try {
      for await (const update of client.operations.watchOperation(
        { operation: ref },
        { signal: call.signal },
      )) {
        const operation = present(update.operation);
        if (!isAtWork(operation)) return operation;
        const { version } = present(operation.metadata);
        if (version !== latest.version) latest = { version, at: performance.now() };
        if (isOverdue()) break;
        tell(operation);
      }
    } catch (error) {
      if (latest.version === undefined || hasCode(error, 'NOT_FOUND', 'PERMISSION_DENIED', 'UNAUTHENTICATED'))
        throw error;
      if (outages === 0) remark(`Lost the connection, and trying again: ${messageOf(error)}`);
      await pause(backoff(outages, 100, 2000));
    } finally {
      call.abort();
      clearProgress();
    }
  }
  throw new TorporError({
    code: 'DEADLINE_EXCEEDED',
    reason: 'WAIT_TIMED_OUT',
    message: `Stopped waiting for operation ${nameOf(ref)}, which shows no progress. It goes on; --timeout allows more time.`,
  });
}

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
