import { ListSigningKeysResponseSchema, RotateSigningKeyResponseSchema, type SigningKey } from '#sdk';
import { run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { printMessage } from '../output/resources.js';
import { type Columns, formatTable } from '../output/table.js';
import { say } from '../output/terminal.js';
import { ageOf, formatAge } from '../output/units.js';

const columns: Columns<SigningKey> = {
  ID: ({ id }) => id,
  ALGORITHM: ({ algorithm }) => algorithm,
  STATE: ({ retireTime }) => (retireTime ? 'retired' : 'active'),
  AGE: ({ createTime }) => ageOf(createTime),
  'DROPPED-IN': ({ dropTime }) => dropTime && formatAge(Number(dropTime.seconds) - Date.now() / 1000),
};

export const listKeys = run(async ({ client, format }) => {
  const response = await client.signingKeys.listSigningKeys({});
  if (format) await printMessage(ListSigningKeysResponseSchema, response, format);
  else process.stdout.write(formatTable(columns, response.keys));
});

export const rotateKey = run<Flags & { algorithm?: string }>(async ({ client, format, flags }) => {
  const response = await client.signingKeys.rotateSigningKey({ algorithm: flags.algorithm });
  if (format) await printMessage(RotateSigningKeyResponseSchema, response, format);
  else say(`key ${response.key?.id} (${response.key?.algorithm}) is active`);
});
