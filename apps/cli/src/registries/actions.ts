import { timestampDate } from '@bufbuild/protobuf/wkt';
import { TorporError } from '#errors';
import type { Login } from '#images';
import { type Registry, RegistrySchema, RegistryStatus_State as State } from '#protocol';
import { listRegistries } from '#sdk';
import { badInput } from '../bad-input.js';
import { parseRef } from '../commands/names.js';
import { type Action, eachNamed, run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import type { Kind } from '../kinds/kind.js';
import { decodeText } from '../manifest/decode-text.js';
import { documentOf, printDocument, printTable } from '../output/resources.js';
import { remark } from '../output/terminal.js';
import { inputName, readInput } from '../read-input.js';

type LoginFlags = Flags & { username: string; passwordStdin?: boolean; passwordFile?: string };

const registry: Kind<Registry> = {
  schema: RegistrySchema,
  noun: 'registry',
  aliases: [],
  summary: 'a login to an image registry',
  scoped: true,
  columns: { HOST: ({ host }) => host, STATE: ({ status }) => (status ? State[status.state] : 'UNTRIED') },
  get: async ({ registries }, registry) => (await registries.getRegistry({ registry })).registry,
  delete: async ({ registries }, registry) => (await registries.deleteRegistry({ registry })).registry,
};

async function loginOf({ username, passwordStdin, passwordFile, tokenFile }: LoginFlags): Promise<Login> {
  if (Boolean(passwordStdin) === Boolean(passwordFile))
    throw badInput('Give the password by one of --password-stdin and --password-file.');
  const path = passwordFile ?? '-';
  if (path === '-' && tokenFile === '-') throw badInput('Only one option can read standard input.');
  const password = decodeText(await readInput(path, 1), inputName(path)).replace(/\n+$/, '');
  if (!password) throw badInput(`There is no password in ${inputName(path)}.`);
  return { username, password };
}

export const add = eachNamed<LoginFlags & { host: string }>(
  registry,
  'added',
  async ({ client, flags }, metadata) => {
    const request = { registry: { metadata, host: flags.host }, login: await loginOf(flags) };
    return (await client.registries.createRegistry(request)).registry;
  },
);

export const update = eachNamed<LoginFlags>(registry, 'updated', async ({ client, flags }, ref) => {
  return (await client.registries.updateRegistry({ registry: ref, login: await loginOf(flags) })).registry;
});

export const remove = eachNamed(registry, 'removed', async ({ client, flags }, ref) =>
  registry.delete?.(client, ref, flags),
);

// Below, a name without an atespace is one of the operator's.

export const test = run<Flags & { image?: string }>(async (session, [name = '']) => {
  const { atespace, image } = session.flags;
  const ref = parseRef(name, atespace);
  const tested = (await session.client.registries.testRegistry({ registry: ref, image })).registry;
  if (tested?.status?.state === State.WORKING) return session.report(registry, ref, 'works', tested);
  const message = tested?.status?.message ?? 'The login was replaced meanwhile. Test it again.';
  throw new TorporError({ code: 'FAILED_PRECONDITION', reason: 'REGISTRY_TEST_FAILED', message });
});

const show = (kind: Kind<Registry>): Action =>
  run(async ({ client, flags: { atespace }, format }, names) => {
    const found: Registry[] = [];
    if (names.length === 0) for await (const one of listRegistries(client, { atespace })) found.push(one);
    for (const name of names) found.push((await kind.get(client, parseRef(name, atespace))) as Registry);
    if (format) await printDocument({ registries: found.map((one) => documentOf(kind, one)) }, format);
    else if (found.length > 0) printTable(kind, found, kind.columns);
    else remark('No registries found.');
  });

export const list = show(registry);

export const status = show({
  ...registry,
  columns: {
    ...registry.columns,
    CHECKED: ({ status }) => status?.checkTime && timestampDate(status.checkTime).toISOString(),
  },
  trouble: ({ status }) => status?.message,
});
