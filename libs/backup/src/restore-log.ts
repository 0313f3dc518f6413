import { DeliverPolicy } from 'nats';
import { backoff, pause } from '#concurrency';
import { type Failure, TorporError } from '#errors';
import {
  durableConfig,
  type EventLog,
  FailedMessages,
  logUnavailable,
  patiently,
  streamName,
} from '#event-store';
import { mapAhead } from '#snapshots';
import type { Backup } from './backup.js';
import { entryOf } from './final-states.js';
import type { Line } from './format.js';
import { beginStep, type Task } from './site.js';

const appendsAtOnce = 64;
const attemptsWithoutProgress = 6;

/** Numbers the messages from 1 without gaps, so the log's end says where an earlier attempt stopped. */
export async function restoreMessages(backup: Backup, log: EventLog, task: Task): Promise<void> {
  const total = backup.manifest.lists.log.lines;
  const advance = beginStep(task, 'Restoring the log', total, 'messages');
  let reported = 0;
  const reach = (sequence: number): void => {
    advance(sequence - reported);
    reported = sequence;
  };
  for (let attempt = 1; ; attempt++) {
    const stored = Math.min(total, await log.lastSequence());
    if (stored > reported) attempt = 1;
    reach(stored);
    try {
      const append = async ([before, { subject, text }]: [number, Line<'log'>]): Promise<number> =>
        (await log.client.publish(subject, text, { expect: { lastSequence: before } })).seq;
      for await (const sequence of mapAhead(backup.numbered('log', stored), appendsAtOnce, append))
        reach(sequence);
      return;
    } catch (error) {
      task.signal.throwIfAborted();
      if (error instanceof TorporError || attempt === attemptsWithoutProgress) throw logUnavailable(error);
      if (reported > stored) attempt = 0;
      await pause(backoff(attempt, 250, 5000), task.signal);
    }
  }
}

/** Puts back what refers to the log by sequence. A consumer that began anew would act on old events again. */
export async function restorePositions(backup: Backup, log: EventLog): Promise<void> {
  const { consumers, horizon } = backup.manifest;
  const old = [horizon?.sequence ?? 0, ...consumers.map(({ handled }) => handled)];
  for await (const { sequence } of backup.lines('failures')) old.push(sequence);
  const renumbered = await renumbering(backup, old);

  if (horizon) await log.advanceHorizon({ ...horizon, sequence: renumbered(horizon.sequence) });
  for (const { name, subjects, handled } of consumers) {
    const start = { deliver_policy: DeliverPolicy.StartSequence, opt_start_seq: renumbered(handled) + 1 };
    await patiently(() =>
      log.manager.consumers.add(streamName, { ...durableConfig(name, subjects), ...start }),
    );
  }
  const failed = new FailedMessages(log);
  const lastOf = new Map<string, number>();
  for await (const line of backup.lines('failures')) {
    // A message that retention took has no number of its own, and must not replace another's failure.
    const sequence = Math.max(renumbered(line.sequence), (lastOf.get(line.consumer) ?? 0) + 1);
    lastOf.set(line.consumer, sequence);
    const entry = { ...entryOf(line), sequence };
    await failed.keep(line.consumer, entry, new TorporError(line.failure as Failure), line.attempts);
  }
}

/** For each of these old sequences, how many of the backup's messages there are up to it. */
async function renumbering(backup: Backup, sequences: number[]): Promise<(old: number) => number> {
  const waiting = sequences.toSorted((one, other) => other - one);
  const counts = new Map<number, number>();
  for await (const [before, { sequence }] of backup.numbered('log')) {
    while ((waiting.at(-1) ?? sequence) < sequence) counts.set(waiting.pop() ?? 0, before);
  }
  return (old) => counts.get(old) ?? backup.manifest.lists.log.lines;
}
