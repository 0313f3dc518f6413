import { readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { SnapshotContentScope } from '#protocol';
import { eventually, ref, refusalOf, spawnCli, useInstallation, whileStopped } from '#test-harness';

const site = useInstallation({ args: ['--workers', '1'], env: { TORPOR_LEASE_SECONDS: '6' } });
afterEach(() => site.deleteActors());

const inData = (...path: string[]) => join(site.torpor.data, ...path);
const pidOf = (role: string) => Number(site.torpor.connection().pids[role]?.[0]);

it('keeps a capture through a failing store and a killed worker, and stores it in the end', async () => {
  await site.createActor('a');
  await site.count('a');
  renameSync(inData('store/snapshots'), inData('snapshots-aside'));
  writeFileSync(inData('store/snapshots'), 'in the way');
  site.api.control.suspendActor({ actor: ref('a') }).catch(() => {});
  await eventually(async () => expect(await site.eventsOf('a')).toContain('ActorCaptured'));
  // A registry that stands still counts no silence, so the restart may take longer than the lease.
  await whileStopped([pidOf('worker-registry')], async () => {
    process.kill(pidOf('worker'), 'SIGKILL');
    await eventually(() =>
      expect(readFileSync(inData('logs/worker-0.log'), 'utf8')).toContain('has adopted'),
    );
  });
  await eventually(async () =>
    expect(JSON.stringify(await site.commitsOf('worker', { atespace: '', name: 'worker-0' }))).toContain(
      'WorkerRestarted',
    ),
  );
  expect(await site.stateOf('a')).toBe('SUSPENDING');

  rmSync(inData('store/snapshots'));
  renameSync(inData('snapshots-aside'), inData('store/snapshots'));
  await site.untilState('a', 'SUSPENDED');
  expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
});

it('lets an actor that cannot be captured run on, and saves its files when its worker stops', async () => {
  await site.createActor('a');
  await site.count('a');
  await site.run(
    'a',
    '(globalThis.open = fs.openSync("/data/scratch", "w"), fs.unlinkSync("/data/scratch"))',
  );
  const { reason, message } = await refusalOf(site.api.control.suspendActor({ actor: ref('a') }));
  expect([reason, message]).toEqual(['CAPTURE_FAILED', expect.not.stringContaining('goroutine')]);
  expect(await site.count('a')).toEqual({ memory: 2, file: 2 });

  await site.restart();
  expect((await site.getActor('a')).status).toMatchObject({
    crash: { message: expect.stringContaining('Its memory could not be saved') },
    externalSnapshot: { contentScope: SnapshotContentScope.DATA },
  });
  await site.api.control.revertActor({ actor: ref('a') });
  expect(await site.count('a')).toEqual({ memory: 1, file: 3 });
});

it('freezes the actors of a worker that cannot renew its lease, and loses none to an outage of NATS', async () => {
  const { metadata } = await site.createActor('a');
  await site.run('a', 'void setInterval(() => fs.appendFileSync("/data/ticks", "."), 20)');
  const ticks = () =>
    readFileSync(inData('workers/worker-0/actors', `${metadata?.uid}-1`, 'volumes/data/ticks')).length;
  const isTicking = async () => {
    const before = ticks();
    await delay(1000);
    return ticks() > before;
  };
  await eventually(async () => expect(await isTicking()).toBe(true));

  const nats = pidOf('nats');
  process.kill(nats, 'SIGSTOP');
  try {
    await eventually(async () => expect(await isTicking()).toBe(false));
    // Still frozen when the whole lease has passed.
    for (let second = 0; second < 3; second++) expect(await isTicking()).toBe(false);
  } finally {
    process.kill(nats, 'SIGCONT');
  }
  await eventually(async () => expect(await isTicking()).toBe(true));
  expect(await site.count('a')).toEqual({ memory: 1, file: 1 });
});

it('refuses to start with a store that belongs to another log, and touches nothing', async () => {
  await site.createActor('a');
  await site.count('a');
  await site.stop();
  const stored = readdirSync(inData('store'), { recursive: true });
  renameSync(inData('nats'), inData('nats-aside'));

  const { code, stderr } = await spawnCli(['up', '--data', inData(), '--port', '0']).ended;
  expect([code, stderr]).toEqual([1, expect.stringContaining('belongs to another event log')]);
  expect(readdirSync(inData('store'), { recursive: true })).toEqual(stored);

  rmSync(inData('nats'), { recursive: true });
  renameSync(inData('nats-aside'), inData('nats'));
  await site.restart();
  expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
});
