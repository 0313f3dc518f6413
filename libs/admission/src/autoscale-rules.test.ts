import { create } from '@bufbuild/protobuf';
import { ApplyStackRequestSchema } from '#protocol';
import { admit } from './admit.js';

const autoscale = { maxReplicas: 300, requestsPerMember: 1 };
const role = (more = {}) => ({ name: 'web', template: 't', autoscale, ...more });

it.each([
  ['roles[0].replicas: must be at least 1', { roles: [role({ replicas: 0 })] }],
  ['roles[0].autoscale.max_replicas: must not be below', { roles: [role({ replicas: 301 })] }],
  ['roles[0].autoscale.requests_per_member', { roles: [role({ autoscale: { maxReplicas: 2 } })] }],
  [
    'roles[0].autoscale: belongs on its scaling group',
    { roles: [role()], scalingGroups: [{ name: 'g', roles: ['web'] }] },
  ],
  ['roles: make 600 members', { roles: [role()], replicas: 2 }],
  [
    'would go to several members',
    { roles: [role({ settings: { volumes: [{ name: 'data', volume: 'v' }] } })] },
  ],
])('judges a stack at its largest too: %s', (words, spec) => {
  const request = create(ApplyStackRequestSchema, {
    stack: { metadata: { atespace: 'a', name: 's' }, ...spec },
  });
  expect(() => admit(ApplyStackRequestSchema, request)).toThrow(words);
});
