import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { create } from '@bufbuild/protobuf';
import { MembershipService, ResourceMetadataSchema } from '#protocol';
import {
  eventually,
  processesOf,
  ref,
  refusalOf,
  sandboxProcesses,
  useInstallation,
  whileStopped,
} from '#test-harness';

const leaseMs = 5000;
const site = useInstallation({ env: { TORPOR_LEASE_SECONDS: String(leaseMs / 1000) } });
const { crashOf, createActorOn, leaseOf, pidOf, readinessOf, spawnLike, whileDown, withBus, workerOf } =
  processesOf(site);

afterEach(async () => {
  await site.deleteActors();
  for (const worker of ['worker-0', 'worker-1'])
    await eventually(async () => {
      expect((await readinessOf(worker)).status).toBe(200);
      expect(await leaseOf(worker)).toBeDefined();
    });
});

const recoverAuto = (name: string) =>
  site.api.settings.applyActorSettings({ settings: { metadata: ref(name), recover: 'auto' } });

async function countTo(name: string, target: number) {
  while ((await site.count(name)).memory < target);
}

/** All that arrives of an answer, and whether it came to a proper end. */
async function outcomeOf(response: Promise<IncomingMessage>) {
  let body = '';
  try {
    const answer = await response;
    for await (const piece of answer) body += piece;
    return { body, ok: answer.statusCode === 200 };
  } catch {
    return { body, ok: false };
  }
}

it('crashes the running and paused actors of a machine that dies, and recovers from the last snapshot', async () => {
  await site.createActor('a');
  await countTo('a', 5);
  await site.api.control.suspendActor({ actor: ref('a') });
  await countTo('a', 7);
  const dead = await workerOf('a');
  await createActorOn(dead, 'paused');
  await site.count('paused');
  await site.api.control.pauseActor({ actor: ref('paused') });

  await whileDown(dead, 'SIGKILL', async () => {
    for (const pid of sandboxProcesses(site.torpor.data)) process.kill(pid, 'SIGKILL');
    for (const name of ['a', 'paused'])
      expect(await crashOf(name)).toContain(`"${dead}" stopped sending heartbeats`);
    await recoverAuto('a');
    expect(await site.count('a')).toEqual({ memory: 6, file: 6 });
  });
});

it('destroys the sandboxes of a worker that starts again after its lease has ended', async () => {
  await createActorOn('worker-0', 'a');
  await site.count('a');
  const worker = await site.api.control.getWorker({ worker: { name: 'worker-0' } });
  const lateJoin = {
    worker: { ...worker, metadata: create(ResourceMetadataSchema, { name: 'worker-0' }), status: undefined },
    capacity: worker.status?.capacity,
    lease: await leaseOf('worker-0'),
  };
  await whileDown('worker-0', 'SIGKILL', async () => {
    await site.untilState('a', 'CRASHED');
    const { leaseEnded } = await withBus((bus) => bus.call(MembershipService.method.join, lateJoin));
    expect([leaseEnded, await leaseOf('worker-0')]).toEqual([true, undefined]);
    expect(sandboxProcesses(site.torpor.data)).not.toEqual([]);
  });
  await eventually(() => expect(sandboxProcesses(site.torpor.data)).toEqual([]));
});

it('lets nothing pass to or from the old copy on a worker that was frozen past its lease', async () => {
  const { metadata } = await site.createActor('a');
  await recoverAuto('a');
  await site.count('a');
  await site.api.control.suspendActor({ actor: ref('a') });
  await site.count('a');
  const frozen = await workerOf('a');
  const oldCopy = sandboxProcesses(site.torpor.data);
  const volume = join(site.torpor.data, 'workers', frozen, 'actors', `${metadata?.uid}-2`, 'volumes/data');

  const echo = site.open('a', { path: '/echo', method: 'POST' });
  echo.outgoing.write('before');
  await echo.response;
  const echoed = outcomeOf(echo.response);
  // The old copy answers this one once its worker stands still, so the answer waits in the pipe for the thaw.
  const late = site.open('a', { path: '/run', method: 'POST' });
  late.outgoing.end(`{
    fs.writeFileSync('/data/asked', '');
    while (!fs.existsSync('/data/go')) await new Promise((resolve) => setTimeout(resolve, 20));
    return 'from the old copy';
  }`);
  const answered = outcomeOf(late.response);
  await eventually(() => expect(readdirSync(volume)).toContain('asked'));

  await whileStopped([pidOf(frozen)], async () => {
    writeFileSync(join(volume, 'go'), '');
    echo.outgoing.write('after');
    // This waits at the frozen worker, and would commit the old copy's count of 2.
    const { message } = await refusalOf(site.api.control.suspendActor({ actor: ref('a') }));
    expect(message).toContain('stopped sending heartbeats');
    await countTo('a', 4);
    expect(await workerOf('a')).not.toBe(frozen);
  });

  expect(await answered).toEqual({ ok: false, body: expect.not.stringContaining('old copy') });
  expect(await echoed).toEqual({ ok: false, body: 'before' });
  await eventually(() =>
    expect(sandboxProcesses(site.torpor.data).filter((pid) => oldCopy.includes(pid))).toEqual([]),
  );
  expect(await site.count('a')).toEqual({ memory: 5, file: 5 });
  expect((await site.eventsOf('a')).filter((type) => type === 'ActorSuspended')).toHaveLength(1);
});

it('keeps the crash of actors whose worker is removed just as their restore and checkpoint finish', async () => {
  const names = ['saving', 'starting'];
  const { metadata } = await createActorOn('worker-0', 'saving');
  await createActorOn('worker-0', 'starting');
  await site.count('saving');
  const directory = join(site.torpor.data, 'workers/worker-0');
  const verbs = Promise.allSettled([
    site.api.control.suspendActor({ actor: ref('saving') }),
    site.api.control.resumeActor({ actor: ref('starting') }),
  ]);
  const hasBegun = () =>
    existsSync(join(directory, 'actors', `${metadata?.uid}-1`, 'checkpoint')) ||
    readdirSync(join(directory, 'sandboxes/sandboxes')).length !== 1;
  const pid = pidOf('worker-0');
  while (!hasBegun()) await new Promise(setImmediate);

  await whileStopped([pid], async () => {
    await site.untilState('saving', 'SUSPENDING');
    await site.untilState('starting', 'RESUMING');
    await site.api.control.deleteWorker({ worker: { name: 'worker-0' } });
  });

  expect((await verbs).map(({ status }) => status)).toEqual(['rejected', 'rejected']);
  await eventually(async () => expect(await leaseOf('worker-0')).toBeDefined());
  await eventually(() => expect(readdirSync(join(directory, 'captures'))).toEqual([]));
  expect(sandboxProcesses(site.torpor.data)).toEqual([]);
  for (const name of names) expect((await site.eventsOf(name)).at(-1)).toBe('ActorCrashed');
});

it('loses no actor while every replica of the registry is frozen, nor when one of them returns alone', async () => {
  await createActorOn('worker-0', 'a');
  await site.count('a');
  const leases = await Promise.all(['worker-0', 'worker-1'].map(leaseOf));
  const replica = spawnLike('worker-registry', 'worker-registry');
  const readiness = (status: number) =>
    eventually(async () => expect((await readinessOf('worker-0')).status).toBe(status));
  try {
    await replica.ready();
    await whileStopped([pidOf('worker-registry')], async () => {
      await whileStopped([replica.pid], async () => {
        await readiness(503);
        expect((await readinessOf('worker-0')).body).toContain('needs lease');
        await delay(leaseMs / 2);
      });
      await readiness(200);
    });
    expect(await eventually(() => site.count('a'))).toEqual({ memory: 2, file: 2 });
    expect(await Promise.all(['worker-0', 'worker-1'].map(leaseOf))).toEqual(leases);
  } finally {
    await replica.stop();
  }
});
