import { CreateSecretRequestSchema, type Secret, SecretSchema } from '#protocol';
import { listSecrets } from '#sdk';
import { examples } from '../commands/examples.js';
import { targetOf } from '../commands/names.js';
import { run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { documentOf, printDocument } from '../output/resources.js';
import {
  addValueSetCommands,
  parseVersion,
  type ValueSetCalls,
  valueSetColumns,
} from '../values/commands.js';
import type { Writable } from './kind.js';

type RevealFlags = Flags & { key?: string; atVersion?: bigint };

const calls: ValueSetCalls = {
  async put({ secrets }, metadata, data, onlyNew) {
    const reply = await secrets.createSecret({ secret: { metadata, data }, onlyNew });
    return { ...reply, stored: reply.secret };
  },
  versions: ({ secrets }, secret) => secrets.listSecretVersions({ secret }),
  async rollBack({ secrets }, secret, version) {
    const reply = await secrets.rollBackSecret({ secret, version });
    return { ...reply, stored: reply.secret };
  },
};

const reveal = run<RevealFlags>(async ({ client, flags, format }, [name = '']) => {
  const { atespace, key, atVersion } = flags;
  const reply = await client.secrets.revealSecret({
    secret: targetOf(secret, name, atespace),
    key,
    version: atVersion,
  });
  if (!reply.secret) return;
  if (!key || format) return printDocument(documentOf(secret, reply.secret), format ?? 'yaml');
  const { stringData, data } = reply.secret;
  for (const value of [...Object.values(stringData), ...Object.values(data)]) process.stdout.write(value);
  if (process.stdout.isTTY) process.stdout.write('\n');
});

export const secret: Writable<Secret> = {
  schema: SecretSchema,
  noun: 'secret',
  aliases: ['secrets'],
  summary: 'keys with encrypted values, in versions',
  scoped: true,
  columns: valueSetColumns,
  get: async ({ secrets }, secret) => (await secrets.getSecret({ secret })).secret,
  delete: async ({ secrets }, secret) => (await secrets.deleteSecret({ secret })).secret,
  list: { key: 'secrets', items: (client, { atespace }) => listSecrets(client, { atespace }) },
  manifest: {
    request: CreateSecretRequestSchema,
    create: async ({ secrets }, secret) => (await secrets.createSecret({ secret, onlyNew: true })).secret,
    async update({ secrets }, secret) {
      const reply = await secrets.updateSecret({ secret });
      return reply.changed ? reply.secret : undefined;
    },
  },
  commands(on) {
    addValueSetCommands(secret, calls, on);
    on('reveal')
      .argument('<name>')
      .option('--key <key>', 'print only this value, byte for byte')
      .option('--at-version <version>', 'an earlier version', parseVersion)
      .addHelpText(
        'after',
        examples('reveal secret shop/db', 'reveal secret shop/db --key password --at-version 1'),
      )
      .action(reveal);
  },
};
