import { type Atespace, AtespaceSchema, CreateAtespaceRequestSchema } from '#protocol';
import { listAtespaces } from '#sdk';
import { examples } from '../commands/examples.js';
import { eachNamed } from '../commands/run.js';
import { addHoldCommands } from './hold-commands.js';
import type { Writable } from './kind.js';

export const atespace: Writable<Atespace> = {
  schema: AtespaceSchema,
  noun: 'atespace',
  aliases: ['atespaces'],
  summary: 'a namespace for templates, actors and tags',
  scoped: false,
  columns: {},
  get: ({ control }, atespace) => control.getAtespace({ atespace }),
  delete: ({ control }, atespace) => control.deleteAtespace({ atespace }),
  list: { key: 'atespaces', items: (client) => listAtespaces(client) },
  manifest: {
    request: CreateAtespaceRequestSchema,
    create: ({ control }, atespace) => control.createAtespace({ atespace }),
  },
  commands(on) {
    on('create')
      .argument('<name...>')
      .addHelpText('after', examples('create atespace shop'))
      .action(
        eachNamed(atespace, 'created', ({ client }, metadata) =>
          client.control.createAtespace({ atespace: { metadata } }),
        ),
      );
    addHoldCommands(on, atespace, {
      example: 'shop',
      hold: async ({ operator }, ref, reason) =>
        (await operator.holdAtespace({ atespace: ref, reason })).atespace,
      release: async ({ operator }, ref) => (await operator.releaseAtespace({ atespace: ref })).atespace,
    });
  },
};
