import { defineBlueprint, defineResourceType, z } from '#blueprint-sdk';
import { TestStack } from './index.js';

const vhost = defineResourceType('vhost', {
  spec: { path: z.string(), quota: z.int().default(1) },
  forceNew: ['path'],
  apply: async ({ member, spec }) => void (await member.run(['add', spec.path])),
  delete: async ({ member, spec }) => void (await member.run(['drop', spec.path])),
});

const broker = defineBlueprint('broker', {
  parameters: { path: z.string().default('/a'), quota: z.int().optional() },
  config: { template: z.string().default('v1') },
  resourceTypes: [vhost],
})
  .step('broker', ({ desired, parameters, config }) => {
    desired.volume('data', { capacity: '1Gi' }).retained();
    desired.role('broker', { template: config.template }).declare(vhost, 'main', parameters);
  })
  .onStart('broker', async ({ member }) => void (await member.run(['ping'])));

const commandsOf = (stack: TestStack) => stack.takeCommands().map(({ args }) => args.join(' '));

async function running() {
  const stack = new TestStack(broker);
  await stack.apply({});
  await stack.settle();
  stack.takeCommands();
  return stack;
}

it('goes a round at a time to a fixed point, and a dry run changes nothing', async () => {
  const stack = new TestStack(broker);
  const plan = await stack.apply({}, { dryRun: true });
  await expect(stack.step()).rejects.toThrow('does not exist');
  expect(await stack.apply({})).toEqual(plan);
  expect(await stack.step()).toEqual(['create volume test-data']);
  expect(await stack.step()).toEqual(['create actor test-broker-0']);
  expect(stack.status.phase).toBe('PROGRESSING');
  expect(await stack.settle()).toEqual(['start test-broker-0', 'create resource vhost/main']);
  expect([await stack.apply({}), await stack.settle()]).toEqual([[], []]);
  expect(stack.status).toMatchObject({ phase: 'READY', revision: 1 });
});

it('updates a resource in place, or deletes it by its old spec first', async () => {
  const stack = await running();
  expect(await stack.apply({ quota: 2 })).toEqual(['update resource vhost/main (quota)']);
  await stack.settle();
  await stack.apply({ quota: 2, path: '/b' });
  await stack.settle();
  expect(commandsOf(stack)).toEqual(['add /a', 'drop /a', 'add /b']);
});

it.each([
  [(stack) => stack.crash('test-broker-0'), 'recover actor test-broker-0'],
  [(stack) => stack.remove('actor', 'test-broker-0'), 'create actor test-broker-0'],
  [
    (stack) => stack.reregister({ config: { template: 'v2' } }),
    'replace actor test-broker-0 (template test/v1 -> test/v2)',
  ],
])('runs the hooks again for a member that has lost what they did (%#)', async (disturb, step) => {
  const stack = await running();
  disturb(stack);
  expect(await stack.settle()).toEqual([step, 'start test-broker-0', 'update resource vhost/main']);
});

it('halts at a hook that keeps failing, and can be continued', async () => {
  const stack = new TestStack(broker);
  stack.onCommand(() => ({ exitCode: 1, stderr: 'refused' }));
  await stack.apply({});
  expect((await stack.settle()).at(-1)).toBe('start test-broker-0 failed');
  expect(stack.status).toMatchObject({ phase: 'HALTED', message: expect.stringContaining('refused') });
  stack.onCommand(() => undefined);
  stack.continue();
  await stack.settle();
  expect(stack.status.phase).toBe('READY');
});

it('stops a deletion at a hook that fails, unless forced, and keeps what is retained', async () => {
  const stack = await running();
  stack.onCommand(() => ({ exitCode: 1 }));
  await expect(stack.delete()).rejects.toThrow('The delete hook of vhost/main failed');
  await stack.delete({ force: true });
  expect([commandsOf(stack), stack.resources]).toEqual([['drop /a'], ['volume test-data']]);
});

it('feeds back what a blueprint observes, and applies nothing of a fatal rendering', async () => {
  const follower = defineBlueprint('follower').step('size', ({ desired, observed }) => {
    const size = observed.get(desired.observe('configmap', 'sizes'))?.data.app ?? '1';
    if (!/^\d+$/.test(size)) throw new Error('That is no size.');
    desired.role('app', { template: 'v1', replicas: Number(size) }).waitsFor(desired.observe('stack', 'db'));
  });
  const stack = new TestStack(follower);
  await stack.apply({});
  stack.setStack('db', { ready: false });
  stack.setConfigMap('sizes', { app: '2' });
  expect(await stack.settle()).toEqual([]);
  stack.setStack('db');
  expect(await stack.settle()).toEqual(['create actor test-app-0', 'create actor test-app-1']);
  stack.setConfigMap('sizes', { app: 'many' });
  expect(await stack.settle()).toEqual([]);
  expect(stack.status).toMatchObject({ phase: 'DEGRADED', results: ['fatal size: That is no size.'] });
});

it('tries a rendering again that was refused for what may pass, as the service does', async () => {
  let renderings = 0;
  const grower = defineBlueprint('grower', { config: { grown: z.boolean().optional() } }).step(
    's',
    ({ desired, config }) => {
      desired.role('app', { template: 'v1' });
      if (!config.grown) return;
      desired.volume('data', { capacity: '1Gi' });
      if (++renderings === 3) stack.remove('volume', 'test-data');
    },
  );
  const stack = new TestStack(grower);
  stack.setVolume('test-data', '1Gi');
  await stack.apply({});
  await stack.settle();
  stack.reregister({ config: { grown: true } });
  expect(await stack.settle()).toEqual(['create volume test-data']);
});

it('finds a blueprint whose answer never settles', async () => {
  let count = 0;
  const restless = defineBlueprint('restless').step('s', ({ desired }) => {
    desired.role('app', { template: 'v1', labels: { count: `${count++}` } });
  });
  const stack = new TestStack(restless);
  await stack.apply({});
  await stack.settle();
  expect(stack.status).toMatchObject({
    phase: 'DEGRADED',
    message: expect.stringContaining('times in a row'),
  });
});

it('refuses what the service would', async () => {
  const cyclic = defineBlueprint('cyclic').step('s', ({ desired }) => {
    const [one, two] = ['one', 'two'].map((name) => desired.role(name, { template: 'v1' }));
    one.waitsFor(two.waitsFor(one));
  });
  await expect(new TestStack(cyclic).apply({})).rejects.toThrow('make a cycle');
  const stack = new TestStack(broker);
  stack.setVolume('test-data', '1Gi');
  await expect(stack.apply({})).rejects.toMatchObject({ reason: 'NAME_TAKEN' });
});
