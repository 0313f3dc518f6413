import { type Atespace, AtespaceSchema, CreateAtespaceRequestSchema } from '#protocol';
import { listAtespaces } from '#sdk';
import { examples } from '../commands/examples.js';
import { eachNamed } from '../commands/run.js';
import type { Flags, Session } from '../commands/session.js';
import type { Ref, Writable } from './kind.js';

const hold = async (
  { client, flags: { reason } }: Session<Flags & { reason?: string }>,
  atespace: Ref,
): Promise<Atespace | undefined> => (await client.operator.holdAtespace({ atespace, reason })).atespace;

const release = async ({ client }: Session, atespace: Ref): Promise<Atespace | undefined> =>
  (await client.operator.releaseAtespace({ atespace })).atespace;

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
    on('hold')
      .argument('<name...>')
      .option('--reason <text>', 'why, for those whose resume is refused')
      .addHelpText('after', examples('hold atespace shop --reason "under review"'))
      .action(eachNamed(atespace, 'is held: what is asleep stays asleep', hold));
    on('release')
      .argument('<name...>')
      .addHelpText('after', examples('release atespace shop'))
      .action(eachNamed(atespace, 'is released', release));
  },
};
