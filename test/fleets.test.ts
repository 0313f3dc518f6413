import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type FleetOperation, OperationState } from '#protocol';
import { connect, type TorporClient } from '#sdk';
import {
  atespace,
  collect,
  eventually,
  ref,
  refusalOf,
  temporaryDirectory,
  useInstallation,
  whileStopped,
} from '#test-harness';

const site = useInstallation({ args: ['--workers', '1'] });

const create = (name: string, labels = {}, where = atespace) =>
  site.api.fleets.createLabeledActor({
    actor: { metadata: { atespace: where, name }, actorTemplate: ref('workbench'), labels },
  });
const search = async (filter: object) =>
  (await site.api.fleets.searchActors({ atespace, filter })).actors.map(({ metadata }) => metadata?.name);
const torpor = (line: string) => site.torpor.cli(...line.split(' '));
const refTo = ({ metadata }: FleetOperation) => ({ atespace: metadata?.atespace, name: metadata?.name });

async function start(action: string, value: object, spec: object, client: TorporClient = site.api) {
  const request = { atespace, spec: { ...spec, action: { case: action, value } } };
  return refTo((await client.operations.startOperation(request)).operation);
}
const restOf = async (operation: object) =>
  (await collect(site.api.operations.watchOperation({ operation }))).at(-1).operation.status;

describe('labels and bulk verbs', () => {
  const many = Array.from({ length: 30 }, (_, index) => `user-${String(index).padStart(2, '0')}`);
  const free = { filter: { labelSelector: 'tier=free' } };

  beforeAll(async () => {
    await Promise.all(many.map((name, index) => create(name, { tier: index < 26 ? 'free' : 'gold' })));
    await site.api.control.createAtespace({ atespace: { metadata: { name: 'other' } } });
    await create('stranger', { tier: 'free' }, 'other');
  });

  it('takes labels from a manifest and the command line, and finds actors by them', async () => {
    const file = join(temporaryDirectory(), 'actor.yaml');
    const template = 'actorTemplate: {atespace: test, name: workbench}';
    writeFileSync(
      file,
      `kind: Actor\nmetadata: {name: user-29}\n${template}\nlabels: {version: 1.10, trial: yes}\n`,
    );
    expect((await torpor(`apply -a test -f ${file}`)).stdout).toBe('actor test/user-29 updated\n');
    expect((await torpor('label actor test/user-29 tier=vip trial-')).stdout).toBe(
      'actor test/user-29 labeled\n',
    );
    expect((await torpor('get actors -A -l version --state suspended --show-labels')).stdout).toMatch(
      /^ATESPACE .*\ntest +user-29 +SUSPENDED .* tier=vip,version=1.10 +\S+\n$/,
    );
  });

  it('binds a page token to its filter, and counts all pages', async () => {
    const first = await site.api.fleets.searchActors({ ...free, pageSize: 26, count: true });
    expect(first.count).toMatchObject({ total: 27, byState: { SUSPENDED: 27 } });
    const { nextPageToken: pageToken } = first;
    expect((await site.api.fleets.searchActors({ ...free, pageToken })).actors).toHaveLength(1);
    expect((await refusalOf(site.api.fleets.searchActors({ pageToken }))).reason).toBe('INVALID_PAGE_TOKEN');
  });

  it('takes no empty selection for every actor', async () => {
    expect((await refusalOf(start('delete', {}, { filter: {} }))).reason).toBe('EMPTY_FILTER');
    expect((await refusalOf(start('delete', {}, { filter: { labelSelector: ' ' } }))).reason).toBe(
      'INVALID_SELECTOR',
    );
    expect(
      await site.torpor.cli('delete', 'actors', '-a', 'test', '--state', 'suspended', '-l', ''),
    ).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('--selector is empty'),
    });
    expect(await search({})).toEqual(many);
  });

  it('works through batches with the rights of its caller, and halts when those are gone', async () => {
    const attachment = { policy: 'readwrite', atespace };
    await site.api.access.createUser({ user: { metadata: { name: 'ann' }, policies: [attachment] } });
    const { secret: token } = await site.api.access.createToken({ user: 'ann' });
    const ann = connect({ endpoint: site.torpor.connection().grpc, token });
    const everywhere = {
      allAtespaces: true,
      spec: { ...free, action: { case: 'suspend' as const, value: {} } },
    };
    expect((await refusalOf(ann.operations.startOperation(everywhere))).code).toBe('PERMISSION_DENIED');
    expect((await refusalOf(start('hold', {}, free, ann))).message).toContain('"create" on hold');

    // Its first batch cannot end while the worker stands still.
    await site.api.control.resumeActor({ actor: ref('user-00') });
    const operation = await whileStopped(site.torpor.connection().pids.worker, async () => {
      const started = await start('restart', {}, { ...free, concurrency: 1 }, ann);
      await site.untilState('user-00', 'SUSPENDING');
      await site.api.access.detachPolicy({ user: 'ann', attachment });
      return started;
    });
    ann.close();
    expect(await restOf(operation)).toMatchObject({
      state: OperationState.HALTED,
      principal: 'user:ann',
      matched: 26,
      progress: { changed: 12 },
      halt: { reason: 'PERMISSION_DENIED' },
    });
    expect((await site.commitsOf('actor', ref('user-11'))).at(-1).principal).toBe('user:ann');

    await create('user-99', { tier: 'free' });
    await site.api.operations.continueOperation({ operation });
    expect(await restOf(operation)).toMatchObject({
      state: OperationState.DONE,
      progress: { changed: 26, unchanged: 0 },
    });
    expect(await search({ states: [2] })).toEqual(['user-00']);
  });

  it('says what it would do, does it, and names those that it skipped', async () => {
    const dry = await torpor('delete actors -a test --prefix user- --dry-run');
    expect(dry.stdout).toMatch(/^30 to change, 1 skipped\. To change: test\/user-01, .* and 10 more\n/);
    expect(await search({})).toHaveLength(31);
    expect(await torpor('delete actors -a test --prefix user-')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/^operation test\/delete-\w+ done: 30 changed, 1 skipped\n$/),
      stderr: expect.stringContaining(
        'test/user-00 skipped: Cannot delete the actor "test/user-00": it is RUNNING.',
      ),
    });
    expect((await restOf(await start('delete', { anyState: true }, { all: true }))).progress.changed).toBe(1);
    expect((await site.api.fleets.searchActors({})).actors).toMatchObject([
      { metadata: { name: 'stranger' } },
    ]);
  });
});

describe('an upgrade', () => {
  const fleet = ['asleep', 'awake', 'fresh'];
  const upgradeTo = (to: string, more: object) =>
    start('upgrade', { from: ref('workbench'), to: ref(to), ...more }, {});
  const fleetNow = () =>
    Promise.all(
      fleet.map(
        async (name) => `${(await site.getActor(name)).actorTemplate?.name} ${await site.stateOf(name)}`,
      ),
    );
  const before = ['workbench SUSPENDED', 'workbench RUNNING', 'workbench SUSPENDED'];

  beforeAll(async () => {
    const chokes =
      "require('./server.js'); if (fs.existsSync('/data/count')) setTimeout(process.exit, 500, 4)";
    await site.readyTemplate('broken', {}, { command: ['node', '-e', chokes] });
    await site.readyTemplate('v2');
    for (const name of fleet) await create(name);
    await site.count('asleep');
    await site.api.control.suspendActor({ actor: ref('asleep') });
    await site.api.control.resumeActor({ actor: ref('awake') });
    await site.count('awake');
  });

  it('halts at a canary that crashes over its own data, and gives it its old template and memory back', async () => {
    expect(await restOf(await upgradeTo('broken', { canaries: 1, soakSeconds: 100 }))).toMatchObject({
      state: OperationState.HALTED,
      halt: { reason: 'CANARY_FAILED' },
      progress: {
        changed: 0,
        failures: [
          { actor: ref('asleep'), failure: { message: expect.stringMatching(/^It is back.*code 4/) } },
        ],
      },
    });
    expect(await fleetNow()).toEqual(before);
  });

  it('does not advise a revert for a canary that crashed as it started, and is back', async () => {
    const refuses = "if (fs.existsSync('/data/count')) process.exit(7); require('./server.js')";
    await site.readyTemplate('refusing', {}, { command: ['node', '-e', refuses] });
    const { progress } = await restOf(await upgradeTo('refusing', { canaries: 1 }));
    expect(progress.failures[0].failure.message).toMatch(
      /^It is back on its old template\. It crashed as it started\. The program .*code 7/,
    );
    expect(await fleetNow()).toEqual(before);
  });

  it('is finished by the next process, leaves sleepers asleep, and can be undone', async () => {
    const { stdout } = await torpor('upgrade --from test/workbench --to v2 --dry-run');
    expect(stdout).toContain('Lost: memory, and all files outside durable directories (2 actors).');
    expect(stdout).toContain('Kept: the durable directories data (3 actors).');
    expect(await fleetNow()).toEqual(before);

    const operation = await upgradeTo('v2', { canaries: 1, soakSeconds: 2, haltAfterCanaries: true });
    await eventually(async () => expect((await site.getActor('asleep')).actorTemplate?.name).toBe('v2'));
    process.kill(site.torpor.connection().pids['actor-workflows'][0], 'SIGKILL');
    expect(await eventually(() => restOf(operation))).toMatchObject({
      halt: { reason: 'CANARIES_PASSED' },
      canariesPassed: 1,
      progress: { changed: 1 },
    });
    expect(await fleetNow()).toEqual(['v2 SUSPENDED', ...before.slice(1)]);

    const name = `${atespace}/${operation.name}`;
    expect((await torpor(`continue operation ${name}`)).stdout).toBe(`operation ${name} done: 3 changed\n`);
    expect(await fleetNow()).toEqual(['v2 SUSPENDED', 'v2 RUNNING', 'v2 SUSPENDED']);
    expect(await site.eventsOf('fresh')).not.toContain('ActorResumeStarted');
    expect(await site.count('awake')).toEqual({ memory: 1, file: 2 });
    await site.count('awake');

    expect(await torpor(`undo operation ${name}`)).toMatchObject({
      stdout: `operation ${name} undone: 3 changed\n`,
      stderr: expect.stringMatching(/Lost: all that was done since the upgrade.* \(2 actors\)/),
    });
    expect(await fleetNow()).toEqual(before);
    for (const each of ['asleep', 'awake']) expect(await site.count(each)).toEqual({ memory: 2, file: 2 });
  });
});

it('counts the use of actors that are awake, and keeps it past their deletion and a crash of the worker', async () => {
  const usage = async () =>
    (await site.api.usage.listUsage({ atespace: 'other', since: { seconds: 0n } })).usage[0];
  expect(await usage()).toMatchObject({ awakeSeconds: 0, cpuSeconds: 0 });
  const actor = { atespace: 'other', name: 'stranger' };
  const began = Date.now();
  const headers = { 'ate-target-actor': 'other/stranger' };
  const burn = '{ const before = process.cpuUsage(); while (process.cpuUsage(before).user < 500_000); }';
  await site.json('', { path: '/run', method: 'POST', body: burn, headers });
  const awake = await usage();
  expect(awake.awakeSeconds).toBeGreaterThan(0.4);
  expect(awake.cpuSeconds).toBeGreaterThan(0);

  await site.api.control.suspendActor({ actor });
  const longest = (Date.now() - began) / 1000;
  const unreported = join(site.torpor.data, 'workers/worker-0/usage/unreported.json');
  await eventually(() => {
    const lines = JSON.parse(readFileSync(unreported, 'utf8')).flatMap(({ lines }) => lines);
    expect(lines.findLast((line) => line.atespace === 'other').awakeMs / 1000).toBeGreaterThan(
      awake.awakeSeconds,
    );
  });
  process.kill(site.torpor.connection().pids.worker[0], 'SIGKILL');
  const asleep = await eventually(async () => {
    const now = await usage();
    expect(now.awakeSeconds).toBeGreaterThan(awake.awakeSeconds);
    return now;
  });
  expect(asleep.awakeSeconds).toBeLessThanOrEqual(longest);
  expect(asleep.storedBytes).toBeGreaterThan(0n);

  await site.api.purge.purgeAtespace({ atespace: { name: 'other' } });
  expect(await usage()).toMatchObject({ deleted: true, storedBytes: 0n, cpuSeconds: asleep.cpuSeconds });
  expect((await torpor('usage')).stdout).toMatch(
    /^ATESPACE +AWAKE +CPU +STORED .*\nother\(deleted\) .*\ntest .*\n$/,
  );
  const verified = await collect(site.api.log.verifyLog({}));
  expect(verified.flatMap(({ mismatches }) => mismatches)).toEqual([]);
});
