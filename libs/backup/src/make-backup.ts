import { randomUUID } from 'node:crypto';
import { text } from 'node:stream/consumers';
import { Audit, openAuditStream, operatorPrincipal } from '#audit';
import { actorKind, backups, preconditionFailed } from '#domain';
import { allSubjects, consumersOf, EventLog, FailedMessages, LogReader, Resources } from '#event-store';
import type { Nats } from '#messaging';
import type { ObjectStore } from '#object-store';
import type { ActorRecord } from '#protocol';
import { readSealedValues } from '#vault';
import { auditLines } from './audit-record.js';
import { CollectionHold } from './collection-hold.js';
import { finalStates, lineOf } from './final-states.js';
import { claimFile, encodeManifest, type Line, type Manifest, manifestFile } from './format.js';
import { readList, writeList } from './lists.js';
import { ObjectCopier } from './object-copier.js';
import { logMetadata } from './restore-target.js';
import { beginStep, claimOn, describeStore, type Site, type Task } from './site.js';

export type BackupReport = {
  manifest: Manifest;
  /** The actors that had state on a worker, which the backup lacks. */
  unsavedActors: number;
};

const namedFaultLimit = 100;

/** Copies a live installation, as it is at one message of its log, into an empty place. */
export async function backUp(site: Site, destination: ObjectStore, task: Task): Promise<BackupReport> {
  const log = await openLogOf(site);
  const id = randomUUID();
  await claim(destination, id);
  const audit = new Audit(await openAuditStream(site.nats));
  const conclude = await audit.begin({
    principal: operatorPrincipal,
    action: 'create',
    resource: 'backup',
    resourceRef: id,
  });
  const hold = new CollectionHold(new Resources(log), id);
  let finished = false;
  try {
    await hold.take();
    const signal = AbortSignal.any([task.signal, hold.signal]);
    const report = await copy({ ...site, log, audit, id }, destination, { ...task, signal });
    await hold.renew();
    await destination.put(manifestFile, encodeManifest(report.manifest));
    finished = true;
    return report;
  } finally {
    await hold.release({ finished });
    // Its entry stands without this, with the outcome unknown.
    await conclude({ outcome: finished ? 'success' : 'error' }).catch(() => {});
  }
}

async function copy(
  { nats, stores, log, audit, id }: Site & { log: EventLog; audit: Audit; id: string },
  destination: ObjectStore,
  task: Task,
): Promise<BackupReport> {
  // In this order, so that each message is yet to be handled, or is a failed one, or has its effects in the backup.
  const consumers = await durablePositions(log);
  const failures = await writeList(destination, 'failures', failureLines(log));
  const sequence = await log.lastSequence();
  const time = new Date().toISOString();
  const messages = await writeList(destination, 'log', logLines(log, nats, sequence, task));
  const horizon = await log.horizon();
  // After the position, so that it has every value that the log refers to.
  const vault = await writeList(destination, 'vault', vaultLines(nats));
  // Also after it, so that every change in the log has its entry.
  const entries = await writeList(destination, 'audit', auditLines(audit.stream, task));

  const copier = new ObjectCopier(stores, destination, task);
  const advance = beginStep(task, 'Finding what it holds', messages.lines, 'messages');
  let unsavedActors = 0;
  for await (const final of finalStates(
    () => readList(destination, 'log', messages),
    () => advance(1),
  )) {
    copier.include(final);
    if (final.kind === actorKind && backups.hasUnsavedState(final.state as ActorRecord)) unsavedActors++;
  }
  const objects = await writeList(destination, 'objects', copier.copy());

  const manifest: Manifest = {
    id,
    time,
    logId: log.id,
    sequence,
    horizon,
    consumers,
    stores: copier.storeNames,
    objectBytes: copier.bytes,
    faultCount: copier.faults.length,
    faults: copier.faults.slice(0, namedFaultLimit),
    lists: { log: messages, failures, vault, objects, audit: entries },
  };
  return { manifest, unsavedActors };
}

async function openLogOf({ nats, stores }: Site): Promise<EventLog> {
  if (!(await logMetadata(nats)))
    throw preconditionFailed(
      'NOTHING_TO_BACK_UP',
      'This NATS has no event log of Torpor. Check --nats-url or --data.',
    );
  const log = await EventLog.open(nats);
  for (const [name, store] of stores) {
    if ((await claimOn(store)) === log.id) continue;
    throw preconditionFailed(
      'STORE_OF_ANOTHER_LOG',
      `This installation does not use ${describeStore(name)} that was given. Name its own with ${name ? '--extra-store' : '--store'}.`,
    );
  }
  return log;
}

async function claim(destination: ObjectStore, id: string): Promise<void> {
  const taken = preconditionFailed(
    'DESTINATION_NOT_EMPTY',
    'The destination is not empty. Give each backup a place of its own.',
  );
  for await (const _ of destination.list('')) throw taken;
  await destination.put(claimFile, Buffer.from(id), { ifAbsent: true });
  if ((await text(await destination.get(claimFile))) !== id) throw taken;
}

async function durablePositions(log: EventLog): Promise<Manifest['consumers']> {
  return (await consumersOf(log))
    .filter(({ config }) => config.durable_name)
    .map(({ name, config, ack_floor }) => ({
      name,
      subjects: config.filter_subject ?? allSubjects,
      handled: Math.max(ack_floor.stream_seq, (config.opt_start_seq ?? 1) - 1),
    }));
}

async function* logLines(log: EventLog, nats: Nats, end: number, task: Task): AsyncGenerator<Line<'log'>> {
  const advance = beginStep(task, 'Copying the log', end, 'messages');
  let position = 0;
  for await (const batch of new LogReader(log, nats).fromStart(end, 'backup', task.signal)) {
    yield* batch.map(lineOf);
    const last = batch.at(-1)?.sequence ?? position;
    advance(last - position);
    position = last;
  }
}

async function* failureLines(log: EventLog): AsyncGenerator<Line<'failures'>> {
  const failed = new FailedMessages(log);
  for (const key of await failed.keys()) {
    const found = await failed.find(key);
    if (found)
      yield {
        ...lineOf(found.entry),
        consumer: found.consumer,
        failure: found.failure,
        attempts: found.attempts,
      };
  }
}

async function* vaultLines(nats: Nats): AsyncGenerator<Line<'vault'>> {
  for await (const { name, sealed } of readSealedValues(nats))
    yield { name, sealed: Buffer.from(sealed).toString('base64') };
}
