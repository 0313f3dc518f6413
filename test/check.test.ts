import { readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { create, type Message } from '@bufbuild/protobuf';
import { Redis } from 'ioredis';
import { Client } from 'pg';
import { actorKind } from '#domain';
import { EventLog, Resources } from '#event-store';
import { Nats } from '#messaging';
import * as pb from '#protocol';
import { ref, useInstallation } from '#test-harness';

const site = useInstallation({ args: ['--workers', '1'] });
let nats: Nats;
let log: EventLog;
let resources: Resources;

beforeAll(async () => {
  nats = await Nats.connect(site.torpor.connection().nats);
  log = await EventLog.open(nats);
  resources = new Resources(log);
  for (const name of ['running', 'paused', 'asleep']) {
    await site.createActor(name);
    await site.api.control.resumeActor({ actor: ref(name) });
  }
  await site.api.control.pauseActor({ actor: ref('paused') });
  await site.api.control.suspendActor({ actor: ref('asleep') });
});
afterAll(() => nats.connection.close());

const recordOf = (name: string) => resources.get(actorKind, ref(name));

async function findings(deep = false) {
  const { consistent, parts, findings } = await site.api.check.check({ deep, settleSeconds: 1 });
  expect(parts.map(({ failure }) => failure)).toEqual(['', '', '', '']);
  expect(consistent).toBe(findings.length === 0);
  return findings.map(({ part, reason, name }) => `${part} ${reason} ${name}`).sort();
}

async function sql(text: string) {
  const client = new Client(site.torpor.connection().postgres);
  await client.connect();
  await client.query(text).finally(() => client.end());
}

it('takes no race for a mismatch while actors come, sleep, wake and go', async () => {
  let rounds = 0;
  const churn = async (name: string) => {
    for (; rounds < 3; rounds++) {
      const actor = ref(name);
      await site.createActor(name);
      await site.count(name);
      await site.api.control.pauseActor({ actor });
      await site.count(name);
      await site.api.control.suspendActor({ actor });
      await site.api.control.deleteActor({ actor });
    }
  };
  const churning = Promise.all([churn('a'), churn('b')]);
  do {
    expect(await site.api.check.check({})).toMatchObject({ findings: [], consistent: true });
  } while (rounds < 3);
  await churning;

  const { code, stdout } = await site.torpor.cli('check', '--deep');
  expect([code, stdout]).toEqual([0, expect.stringMatching(/^workers +OK +3 +0$/m)]);
});

it('finds rows and holds that are missing, altered or stray', async () => {
  const { metadata } = await recordOf('asleep');
  await sql(`
    create table kept_actor as select * from actor;
    create table kept_holding as select * from holding;
    update actor set name = 'ghost' where name = 'paused';
    update actor set placed = false where name = 'running';
    update actor set record = 'junk' where name = 'asleep';
    update holding set holder = 'nobody'
      where holder = '${metadata?.uid}' and bundle in (select bundle from hold where key like '%/manifest')`);
  expect(await findings()).toEqual([
    'projections HOLD_MISSING asleep',
    'projections HOLD_STRAY nobody',
    'projections ROW_DIFFERS asleep',
    'projections ROW_DIFFERS running',
    'projections ROW_MISSING paused',
    'projections ROW_STRAY ghost',
  ]);
  await sql(`
    delete from actor; insert into actor select * from kept_actor;
    delete from holding; insert into holding select * from kept_holding`);
});

it('finds slots that are missing, stray or miscounted, and its remedy works', async () => {
  const redis = new Redis(site.torpor.connection().redis);
  try {
    const claims = `torpor:{${log.id}}:claims`;
    const [running, asleep] = [await recordOf('running'), await recordOf('asleep')].map(
      ({ metadata }) => `${metadata?.uid}`,
    );
    const claim = `${await redis.hget(claims, running)}`;
    await redis.multi().hdel(claims, running).hset(claims, asleep, claim, 'nobody', claim).exec();
    expect(await findings()).toEqual([
      'scheduler SLOTS_MISCOUNTED worker-0',
      'scheduler SLOT_MISSING running',
      'scheduler SLOT_STRAY asleep',
      'scheduler SLOT_STRAY nobody',
    ]);
    expect((await site.torpor.cli('replay', 'worker-cache')).code).toBe(0);
    expect(await findings()).toEqual([]);
  } finally {
    redis.disconnect();
  }
});

it('finds a missing object, and a damaged one when it reads deep', async () => {
  const { snapshot } = await recordOf('asleep');
  const pack = `${snapshot?.objects.find((key) => key.includes(snapshot.id) && !key.endsWith('manifest'))}`;
  const path = join(site.torpor.data, 'store', pack);
  renameSync(path, `${site.torpor.data}/aside`);
  const { code, stdout } = await site.torpor.cli('check', '--settle', '1');
  expect([code, stdout]).toEqual([
    1,
    expect.stringContaining(
      `actor test/asleep: OBJECT_MISSING\n  The store has no object "${pack}".\n  Copy`,
    ),
  ]);

  const bytes = readFileSync(`${site.torpor.data}/aside`);
  writeFileSync(path, Buffer.from(bytes).fill(7, bytes.length >> 1, (bytes.length >> 1) + 64));
  expect(await findings()).toEqual([]);
  expect(await findings(true)).toEqual(['store OBJECT_DAMAGED asleep']);
  writeFileSync(path, bytes);
});

it('finds sandboxes and captures that are missing or stray', async () => {
  const forge = (name: string, event: Message) =>
    resources.execute(actorKind, ref(name), () => [event as never]);
  const { capture } = await recordOf('paused');
  await forge(
    'running',
    create(pb.ActorPausedSchema, { capture: { ...capture, id: 'lost' } as pb.LocalCapture }),
  );
  expect(await findings()).toEqual(['workers CAPTURE_MISSING running']);
  await forge('running', create(pb.ActorRevertedSchema));
  expect(await findings()).toEqual(['workers SANDBOX_STRAY running']);
});

it('fails when a part cannot be checked, and says why', async () => {
  renameSync(join(site.torpor.data, 'store/snapshots'), join(site.torpor.data, 'snapshots'));
  symlinkSync('snapshots', join(site.torpor.data, 'store/snapshots'));
  const { code, stdout } = await site.torpor.cli('check', '--settle', '1', '-o', 'json');
  rmSync(join(site.torpor.data, 'store/snapshots'));
  renameSync(join(site.torpor.data, 'snapshots'), join(site.torpor.data, 'store/snapshots'));
  expect(code).toBe(1);
  expect(JSON.parse(stdout).parts[3]).toMatchObject({
    name: 'store',
    mismatches: 0,
    failure: expect.stringContaining('Cannot read'),
  });
});
