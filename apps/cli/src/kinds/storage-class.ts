import { Option } from 'commander';
import { CreateStorageClassRequestSchema, type StorageClass, StorageClassSchema } from '#protocol';
import type { TorporClient } from '#sdk';
import { badInput } from '../bad-input.js';
import { examples } from '../commands/examples.js';
import { retryingConflicts } from '../commands/retry.js';
import { eachNamed } from '../commands/run.js';
import type { Flags, Session } from '../commands/session.js';
import type { Ref, Writable } from './kind.js';

type ClassFlags = Flags & {
  driver?: string;
  default?: boolean;
  reclaim?: string;
  maxCapacity?: string;
  storageLocation?: string;
  force?: boolean;
};

export const reclaimOption = (): Option =>
  new Option('--reclaim <rule>', "what becomes of an actor's own volume when the actor is deleted").choices([
    'delete',
    'retain',
  ]);

const get = async ({ storageClasses }: TorporClient, storageClass: Ref): Promise<StorageClass | undefined> =>
  (await storageClasses.getStorageClass({ storageClass })).storageClass;

const update = async (
  { storageClasses }: TorporClient,
  storageClass: StorageClass,
): Promise<StorageClass | undefined> =>
  (await storageClasses.updateStorageClass({ storageClass })).storageClass;

function fieldsIn({ default: isDefault, reclaim, maxCapacity, storageLocation }: ClassFlags): object {
  const fields = Object.entries({ isDefault, reclaim, maxCapacity, storageLocation });
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}

async function createClass(
  { client, flags }: Session<ClassFlags>,
  metadata: Ref,
): Promise<StorageClass | undefined> {
  const storageClass = { metadata, driver: flags.driver, ...fieldsIn(flags) };
  return (await client.storageClasses.createStorageClass({ storageClass })).storageClass;
}

function updateClass({ client, flags }: Session<ClassFlags>, ref: Ref): Promise<StorageClass | undefined> {
  const changes = fieldsIn(flags);
  if (Object.keys(changes).length === 0)
    throw badInput('Say what to change: --default, --reclaim, --max-capacity or --storage-location.');
  return retryingConflicts(async () => {
    const stored = await get(client, ref);
    return stored && update(client, { ...stored, ...changes });
  });
}

export const storageClass: Writable<StorageClass> = {
  schema: StorageClassSchema,
  noun: 'storage-class',
  plural: 'storage-classes',
  aliases: ['storage-classes', 'storageclass', 'storageclasses'],
  summary: 'a kind of volume that the operator offers',
  scoped: false,
  columns: {
    DRIVER: ({ driver }) => driver,
    DEFAULT: ({ isDefault }) => (isDefault ? 'yes' : undefined),
    RECLAIM: ({ reclaim }) => reclaim || 'delete',
    'MAX-CAPACITY': ({ maxCapacity }) => maxCapacity,
    CAPABILITIES: ({ status }) =>
      (['portable', 'snapshots'] as const).filter((name) => status?.[name]).join(','),
  },
  get,
  delete: async ({ storageClasses }, storageClass, { force }: ClassFlags) =>
    (await storageClasses.deleteStorageClass({ storageClass, force })).storageClass,
  list: {
    key: 'storageClasses',
    async *items({ storageClasses }) {
      yield* (await storageClasses.listStorageClasses({})).storageClasses;
    },
  },
  manifest: {
    request: CreateStorageClassRequestSchema,
    create: async ({ storageClasses }, storageClass) =>
      (await storageClasses.createStorageClass({ storageClass })).storageClass,
    update,
    fixed: ['driver'],
  },
  commands(on) {
    for (const verb of ['create', 'update'] as const) {
      on(verb)
        .argument('<name...>')
        .option('--default', 'make it the default class, in place of the present one')
        .addOption(reclaimOption())
        .option('--max-capacity <size>', 'the largest volume, such as 100Gi')
        .option('--storage-location <uri>', 'which of the configured stores keeps its volumes');
    }
    on('create')
      .requiredOption(
        '--driver <driver>',
        '"store", which moves with the actor, or "local", which stays on a worker',
      )
      .addHelpText('after', examples('create storage-class scratch --driver local'))
      .action(eachNamed(storageClass, 'created', createClass));
    on('update')
      .addHelpText('after', examples('update storage-class scratch --default'))
      .action(eachNamed(storageClass, 'updated', updateClass));
    on('delete').option('--force', 'delete it although volumes were made of it; they go on working');
  },
};
