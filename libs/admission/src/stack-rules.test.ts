import { fromJson } from '@bufbuild/protobuf';
import { ApplyStackRequestSchema } from '#protocol';
import { admit } from './admit.js';

const role = (name: string, more = {}) => ({ name, template: 'agent', ...more });

function faultsOf(document: object) {
  const stack = { metadata: { atespace: 'shop', name: 'team' }, roles: [role('a')], ...document };
  try {
    admit(ApplyStackRequestSchema, fromJson(ApplyStackRequestSchema, { stack }));
    return [];
  } catch (error) {
    return error.violations.map(({ path, cause }) => `${path}: ${cause}`);
  }
}

it('names the path of every fault at once', () => {
  const faults = faultsOf({
    roles: [
      role('a', { startsAfter: ['b', 'ghost'], minAvailable: 2 }),
      role('b', { startsAfter: ['a'], settings: { port: 0 } }),
      role('c', { template: 'Agent' }),
      role('c'),
    ],
    scalingGroups: [{ name: 'g', roles: ['a', 'ghost'] }],
    timers: [{ name: 't', role: 'ghost', cron: 'soon' }],
    dependsOn: ['team'],
  });
  expect(faults.map((fault) => fault.split(':')[0]).sort()).toEqual([
    'stack.depends_on[0]',
    'stack.roles[0].min_available',
    'stack.roles[0].starts_after',
    'stack.roles[0].starts_after[1]',
    'stack.roles[1].settings.port',
    'stack.roles[1].starts_after',
    'stack.roles[2].template',
    'stack.roles[3].name',
    'stack.scaling_groups[0].roles[1]',
    'stack.timers[0].cron',
    'stack.timers[0].role',
  ]);
  expect(faults).toContain('stack.roles[0].starts_after: makes a cycle: a -> b -> a');
});

it.each([
  [{ roles: [] }, 'stack.roles: '],
  [{ roles: [role('a', { replicas: -1 })] }, 'stack.roles[0].replicas: '],
  [{ roles: [role('r1')] }, 'stack.roles[0].name: must not begin with "r" and a number'],
  [{ roles: [role('a'.repeat(57))] }, 'stack.roles[0].name: makes a name of 64 characters'],
  [{ roles: [role('a', { replicas: 251 })], replicas: 2 }, 'stack.roles: make 502 members'],
  [{ roles: [role('a', { labels: { 'torpor/role': 'b' } })] }, 'stack.roles[0].labels["torpor/role"]: '],
  [
    { roles: [role('a', { replicas: 2, settings: { volumes: [{ name: 'v', volume: 'v' }] } })] },
    'several members',
  ],
  [
    { scalingGroups: [{ name: 'a', roles: ['a'] }] },
    'stack.scaling_groups[0].name: is also the name of a role',
  ],
  [{ secrets: [{ name: 's', generate: ['../x'] }] }, 'stack.secrets[0].generate: '],
  [{ configMaps: [{ name: 'c', data: { text: 'x'.repeat(70_000) } }] }, 'a stack is at most 64 KiB'],
])('refuses, as case %#, a stack with one fault', (document, fault) => {
  expect(faultsOf(document)).toEqual([expect.stringContaining(fault)]);
});
