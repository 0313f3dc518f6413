import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { create } from '@bufbuild/protobuf';
import { timestampNow } from '@bufbuild/protobuf/wkt';
import { DeliverPolicy } from 'nats';
import { actorKind, actors, fold, present } from '#domain';
import {
  consumersOf,
  durableConfig,
  EventLog,
  encodeCommit,
  streamName,
  subjectOf,
  subjectsOfKind,
} from '#event-store';
import { Nats } from '#messaging';
import { ActorSchema, SchedulerService } from '#protocol';
import { ManagedProcess, newSecret, reserveFreePort, serverPrograms } from '#servers';
import { ensureToolchain } from '#toolchain';
import type { Bench } from '../cases/case.js';
import { atespace, ref } from '../site.js';
import { atOnce } from './at-once.js';
import { expectThat, type Origin, onceCaughtUp, type Plane, realWorker, template } from './plane.js';

const appendsAtOnce = 256;

export const seededName = (index: number): string => `seeded-${index}`;

/**
 * Stops an installation, and fills its log with sleeping actors as retention would leave them: the last commit of
 * each, which the durable consumers have passed. Only stand-ins are left to run them.
 */
export async function stopAndSeed(bench: Bench, plane: Plane, count: number): Promise<void> {
  await plane.site.root.control.drainWorker({ worker: { name: realWorker } });
  await plane.settle();
  await plane.stop();
  await withUnsyncedLog(bench, join(plane.site.torpor.data, 'nats'), async (log) => {
    const commitOf = commitsFrom(plane.origin);
    let next = 0;
    await atOnce(appendsAtOnce, async () => {
      while (next < count) {
        const name = seededName(next++);
        expectThat(
          Boolean(await log.append(subjectOf(actorKind, ref(name)), commitOf(name), 0)),
          `${name} exists`,
        );
      }
    });
    await markAsTrimmed(log);
  });
}

/** Resolves when the catalog, the holds and the scheduler's cache have read the whole log. */
export async function untilProjected({ site, bus }: Plane, count: number): Promise<void> {
  await onceCaughtUp(() => site.api.control.listActors({ atespace, pageSize: 1 }));
  await onceCaughtUp(() => site.root.storage.collectGarbage({ dryRun: true }));
  await onceCaughtUp(() => bus.call(SchedulerService.method.rankPlacement, {}));
  const { quota } = await site.api.quotas.getQuota({ atespace: { name: atespace } });
  expectThat(quota?.status?.used?.actors === count, `the catalog does not have ${count} actors`);
}

/** The real deciders create one actor. Each of the others is a copy with a name and ids of its own. */
function commitsFrom(origin: Origin): (name: string) => Uint8Array {
  const [name, uid, commandId, time] = [randomUUID(), randomUUID(), randomUUID(), timestampNow()];
  const actor = create(ActorSchema, { metadata: ref(name), actorTemplate: template });
  const pending = present(
    fold(actorKind, undefined, actors.reserve(undefined, { actor, uid, ...origin }), time),
  );
  const events = actors.settle(pending, undefined);
  const state = fold(actorKind, pending, events, time);
  const commit = { commandId, principal: 'tenant', time, traceparent: '', uid, events, state, released: [] };
  const text = Buffer.from(encodeCommit(actorKind, commit)).toString();
  return (own) =>
    Buffer.from(text.replaceAll(name, own).replaceAll(uid, randomUUID()).replace(commandId, randomUUID()));
}

async function markAsTrimmed(log: EventLog): Promise<void> {
  const [sequence, subjects] = [await log.lastSequence(), subjectsOfKind(actorKind)];
  await log.advanceHorizon({ sequence, storedAt: Date.now(), movedAt: Date.now() });
  for (const { name, config } of await consumersOf(log)) {
    if (config.filter_subject !== subjects) continue;
    await log.manager.consumers.delete(streamName, name);
    await log.manager.consumers.add(streamName, {
      ...durableConfig(name, subjects),
      deliver_policy: DeliverPolicy.StartSequence,
      opt_start_seq: sequence + 1,
    });
  }
}

/** A NATS server on the installation's files that does not sync each append. Nothing is measured on it. */
async function withUnsyncedLog(
  bench: Bench,
  directory: string,
  work: (log: EventLog) => Promise<void>,
): Promise<void> {
  const program = (await ensureToolchain({ only: [serverPrograms.nats] }))[serverPrograms.nats];
  const [{ port, release }, token] = [await reserveFreePort(), newSecret()];
  const listening = ['--addr', '127.0.0.1', '--port', String(port), '--auth', token];
  const server = new ManagedProcess('nats', {
    argv: [program.path, '--jetstream', '--store_dir', directory, ...listening],
    env: { ...program.env },
    readyLine: /Server is ready/,
    stopSignal: 'SIGTERM',
  });
  bench.defer(() => server.stop());
  await server.untilReady();
  const nats = await Nats.connect(`nats://${token}@127.0.0.1:${port}`);
  bench.defer(() => nats.connection.close());
  await work(await EventLog.open(nats));
  await nats.connection.close();
  await server.stop(60_000);
  release();
}
