import { CacheInspectionService } from '#protocol';
import { collect, eventually, processesOf, ref, useInstallation } from '#test-harness';

const site = useInstallation({
  args: ['--workers', '1', '--slots', '3'],
  env: { TORPOR_LEASE_SECONDS: '60' },
});
const { withBus } = processesOf(site);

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
