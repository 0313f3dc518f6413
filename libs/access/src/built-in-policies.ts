import { type Resource, readingVerbs } from './permissions.js';
import { type Grant, wildcard } from './rights.js';

const everywhere = (resource: Resource | typeof wildcard, verbs: readonly string[]): Grant => ({
  resource,
  verbs,
  atespace: '',
  atespaceUid: '',
});

const writing = ['create', 'update', 'delete'];
const reading = everywhere(wildcard, readingVerbs);

/** They are not stored, so they cannot be changed, and each release brings its own. */
export const builtInPolicies: ReadonlyMap<string, { description: string; grants: Grant[] }> = new Map([
  ['admin', { description: 'Everything', grants: [everywhere(wildcard, [wildcard])] }],
  ['readonly', { description: 'Get, list and watch', grants: [reading] }],
  [
    'readwrite',
    {
      description: 'Run and call actors; no reveal',
      grants: [
        reading,
        everywhere('actor', [...writing, 'invoke', 'exec', 'download', 'upload']),
        everywhere('egress-policy', writing),
        everywhere('operation', writing),
        everywhere('stack', writing),
        everywhere('timer', writing),
        ...(['actor', 'template'] as const).map((resource) => everywhere(resource, ['logs'])),
        everywhere('volume', [...writing, 'use']),
        everywhere('volume-snapshot', [...writing, 'use']),
        everywhere('webhook', writing),
        everywhere('atespace', ['create', 'delete']),
        ...(['template', 'tag', 'image', 'secret', 'configmap', 'registry'] as const).map((resource) =>
          everywhere(resource, [...writing, 'use']),
        ),
      ],
    },
  ],
]);
