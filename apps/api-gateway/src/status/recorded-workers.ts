import { isMessage } from '@bufbuild/protobuf';
import { workerKind } from '#domain';
import { decodeCommit, type EventLog, type LogEntry, streamName, subjectsOfKind } from '#event-store';
import { type KnownWorker, noAnswer } from '#health';
import { ComponentHealth, WorkerLossCause, WorkerLostSchema } from '#protocol';

const lost = { health: ComponentHealth.DOWN, cause: 'its heartbeats stopped, and its lease has ended' };
const absent = { health: ComponentHealth.ABSENT, cause: 'no agent runs under this name' };

function workerIn(entry: LogEntry): KnownWorker[] {
  const { ref, state, events } = decodeCommit(workerKind, entry);
  if (!state) return [];
  const fellSilent = events.some(
    (event) => isMessage(event, WorkerLostSchema) && event.cause === WorkerLossCause.SILENT,
  );
  return [{ name: ref.name, ifSilent: state.lease ? noAnswer : fellSilent ? lost : absent }];
}

/** From the log and not from the catalog, since status is most wanted when Postgres is down. */
export async function recordedWorkers(log: EventLog): Promise<KnownWorker[]> {
  const { state } = await log.manager.streams.info(streamName, {
    subjects_filter: subjectsOfKind(workerKind),
  });
  const entries = await Promise.all(Object.keys(state.subjects ?? {}).map((subject) => log.last(subject)));
  return entries.flatMap((entry) => (entry ? workerIn(entry) : []));
}
