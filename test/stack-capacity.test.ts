import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { CacheInspectionService } from '#protocol';
import {
  atespace,
  collect,
  eventually,
  processesOf,
  ref,
  refusalOf,
  temporaryDirectory,
  useInstallation,
} from '#test-harness';

const site = useInstallation({
  args: ['--workers', '1', '--slots', '3'],
  env: { TORPOR_LEASE_SECONDS: '60' },
});
const { withBus, pidOf } = processesOf(site);

async function apply(name: string, roles: object[]) {
  const spec = { metadata: ref(name), roles: roles.map((role) => ({ template: 'workbench', ...role })) };
  await site.api.stacks.applyStack({ stack: spec });
  await collect(site.api.stacks.watchStack({ stack: ref(name) }));
}
const resume = (name: string) => site.api.stacks.resumeStack({ stack: ref(name) });
const suspend = (name: string) => site.api.stacks.suspendStack({ stack: ref(name) });
const statusOf = async (name: string) => (await site.api.stacks.getStack({ stack: ref(name) })).stack.status;
const statesOf = (...names: string[]) => Promise.all(names.map((name) => site.stateOf(name)));
const usedSlots = () =>
  withBus(
    async (bus) => (await bus.call(CacheInspectionService.method.listCachedWorkers, {})).workers[0].usedSlots,
  );

async function timeOf(actor: string, event: string) {
  const commits = await site.commitsOf('actor', ref(actor));
  return Date.parse(commits.findLast(({ events }) => events.some(({ type }) => type === event)).time);
}

const pair = [{ name: 'app', startsAfter: ['db'] }, { name: 'db' }];

it('holds no slot for a gang that does not fit, and says what is short', async () => {
  await apply('big', [{ name: 'planner' }, { name: 'coder', replicas: 3, startsAfter: ['planner'] }]);
  expect(await site.torpor.cli('resume', 'stack', 'test/big')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('there is room for 2 of the 3 that the role "coder" needs'),
  });
  expect(await usedSlots()).toBe(0);
  expect(await site.eventsOf('big-planner-0')).not.toContain('ActorResumeStarted');
  expect(await statusOf('big')).toMatchObject({ awake: false, roles: [{ available: 1 }, { available: 3 }] });
});

it('wakes one of two competing stacks whole, in order, and suspends it in reverse', async () => {
  await Promise.all([apply('one', pair), apply('two', pair)]);
  const outcomes = await Promise.allSettled([resume('one'), resume('two')]);
  expect(outcomes.map((each) => ('reason' in each ? each.reason.reason : 'ok')).sort()).toEqual([
    'NO_ROOM',
    'ok',
  ]);
  const [winner, loser] = outcomes[0].status === 'fulfilled' ? ['one', 'two'] : ['two', 'one'];
  const [app, db] = [`${winner}-app-0`, `${winner}-db-0`];
  expect([await statesOf(app, db), await usedSlots()]).toEqual([['RUNNING', 'RUNNING'], 2]);
  expect(await site.eventsOf(`${loser}-db-0`)).not.toContain('ActorResumeStarted');
  expect(await timeOf(app, 'ActorResumeStarted')).toBeGreaterThanOrEqual(await timeOf(db, 'ActorResumed'));

  await suspend(winner);
  expect(await timeOf(db, 'ActorSuspendStarted')).toBeGreaterThanOrEqual(await timeOf(app, 'ActorSuspended'));
  expect(await usedSlots()).toBe(0);
});

it('evicts an idle actor for its minimum, and names the further members that found no room', async () => {
  await site.count('one-db-0');
  await apply('big', [
    { name: 'planner' },
    { name: 'coder', replicas: 3, minAvailable: 2, startsAfter: ['planner'] },
  ]);
  expect(await resume('big')).toMatchObject({
    stack: { status: { awake: true } },
    problems: [{ actor: { name: 'big-coder-2' }, failure: { reason: 'NO_ROOM' } }],
  });
  await site.untilState('one-db-0', 'SUSPENDED');
  await site.api.stacks.deleteStack({ stack: ref('big') });
  await eventually(async () => expect(await usedSlots()).toBe(0));
});

it('suspends what it has started when a role cannot start, also if its process is killed meanwhile', async () => {
  const command = ['node', '-e', 'setTimeout(() => process.exit(3), 2000)'];
  await site.readyTemplate('broken', {}, { command });
  await apply('half', [{ name: 'db' }, { name: 'app', template: 'broken', startsAfter: ['db'] }]);
  const call = refusalOf(resume('half'));
  await site.untilState('half-db-0', 'RUNNING');
  process.kill(pidOf('stacks'), 'SIGKILL');
  await call;
  await eventually(() => statusOf('half'), 120_000);

  await eventually(async () => {
    const events = (await site.commitsOf('stack', ref('half'))).flatMap((commit) => commit.events);
    expect(JSON.stringify(events.find(({ type }) => type === 'StackTransitionFailed'))).toMatch(
      /the role \\"app\\" needs.*suspended again/,
    );
  });
  expect([await statesOf('half-db-0'), await usedSlots()]).toEqual([['SUSPENDED'], 0]);
});

it('grows a role by its requests in flight, and shrinks it without cutting one short', async () => {
  const file = join(temporaryDirectory(), 'shop.yaml');
  writeFileSync(
    file,
    `kind: Stack
metadata: {atespace: test, name: shop}
roles:
- {name: web, template: workbench, autoscale: {maxReplicas: 2, requestsPerMember: 1, scaleDownSeconds: 1}}`,
  );
  expect(await site.torpor.cli('apply', '--wait', '-f', file)).toMatchObject({ code: 0 });
  /** A request that stays in flight until the result is called. */
  async function occupy() {
    const { ingress, token } = site.torpor.connection();
    const headers = { 'torpor-target-role': `${atespace}/shop/web`, 'torpor-token': token };
    const outgoing = request(`${ingress}/echo`, { method: 'POST', agent: false, headers });
    outgoing.write('a');
    const body = text((await once(outgoing, 'response'))[0]);
    return () => {
      outgoing.end('b');
      return body;
    };
  }
  const until = (status: object) =>
    eventually(async () => expect(await statusOf('shop')).toMatchObject(status));

  const first = [await occupy(), await occupy()];
  await until({ scales: [{ target: 'web', replicas: 2 }], roles: [{ available: 2 }] });
  const last = await occupy();
  expect(await site.stateOf('shop-web-1')).toBe('RUNNING');
  await Promise.all(first.map((end) => end()));
  await until({ scales: [{ replicas: 1, draining: 1 }] });
  expect(await last()).toBe('ab');

  await until({ scales: [], roles: [{ existing: 1 }], revision: 1 });
});
