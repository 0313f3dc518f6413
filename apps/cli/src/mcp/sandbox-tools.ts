import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import type { ActorStateName } from '#sdk';
import type { Sandboxes } from './sandboxes.js';
import { adds, destroys, firstOf, note, reads, sandbox, shortName, type Tools } from './tools.js';

const maxListed = 200;

const states: Partial<Record<ActorStateName, 'awake' | 'crashed' | 'deleting'>> = {
  RESUMING: 'awake',
  RUNNING: 'awake',
  CRASHED: 'crashed',
  DELETING: 'deleting',
};

export function addSandboxTools(tools: Tools, sandboxes: Sandboxes): void {
  const [defaultTemplate = ''] = sandboxes.templateNames;

  tools.add('create_sandbox', {
    title: 'Create a sandbox',
    description:
      'Creates an isolated Linux sandbox, ready for exec at once. It keeps its files and processes until it is ' +
      'deleted. If a sandbox of this name and template exists, you get that one as it is.',
    annotations: adds,
    input: {
      name: shortName.optional().describe('Lower-case letters, digits and hyphens. Default: a random name.'),
      template: z.enum(sandboxes.templateNames).default(defaultTemplate).describe('What is installed in it.'),
    },
    output: { sandbox, template: z.string(), created: z.boolean().describe('False if it existed already.') },
    async run({ name = `sandbox-${randomBytes(4).toString('hex')}`, template }, { signal }) {
      const { created } = await sandboxes.create(name, template, signal);
      return { sandbox: name, template, created };
    },
  });

  tools.add('list_sandboxes', {
    title: 'List sandboxes',
    description:
      'Lists the sandboxes, also those of earlier conversations. One that is asleep wakes when it is used.',
    annotations: reads,
    input: { prefix: z.string().max(63).optional().describe('Only those whose name starts with this.') },
    output: {
      sandboxes: z.array(
        z.object({
          sandbox,
          template: z.string(),
          state: z.enum(['awake', 'asleep', 'crashed', 'deleting']),
          created_at: z.string(),
        }),
      ),
      note,
    },
    async run({ prefix }, { signal }) {
      const [first, more] = await firstOf(sandboxes.list(prefix, signal), maxListed);
      return {
        sandboxes: first.map(({ name, template, state, createTime }) => ({
          sandbox: name,
          template: sandboxes.shortName(template),
          state: states[state] ?? ('asleep' as const),
          created_at: createTime.toISOString(),
        })),
        note: more ? `Only the first ${maxListed} are shown. Narrow the list with "prefix".` : undefined,
      };
    },
  });

  tools.add('recover_sandbox', {
    title: 'Recover a crashed sandbox',
    description:
      'Brings back a sandbox that has crashed, as by running out of memory. It returns to when it last slept or ' +
      'had a checkpoint taken. It does nothing to one that has not crashed.',
    annotations: { ...adds, idempotentHint: true },
    input: { sandbox },
    output: { recovered: z.boolean(), cause: z.string().optional().describe('Of the crash.') },
    async run({ sandbox: name }, { signal }) {
      const actor = await sandboxes.open(name, signal);
      const { state, crash } = await actor.info({ signal });
      if (state === 'CRASHED') await actor.revert({ signal });
      return { recovered: state === 'CRASHED', cause: crash };
    },
  });

  tools.add('delete_sandbox', {
    title: 'Delete a sandbox',
    description: 'Deletes a sandbox with its files, processes and checkpoints, for good. Its forks stay.',
    annotations: { ...destroys, idempotentHint: true },
    input: { sandbox },
    output: { deleted: sandbox },
    async run({ sandbox: name }, { signal }) {
      await (await sandboxes.open(name, signal)).delete({ signal });
      return { deleted: name };
    },
  });
}
