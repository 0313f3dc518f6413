import { Option } from 'commander';
import { CreateTagRequestSchema, type Tag, TagSchema, TagScope } from '#protocol';
import { listTags } from '#sdk';
import { examples } from '../commands/examples.js';
import { parseRef } from '../commands/names.js';
import { retryingConflicts } from '../commands/retry.js';
import { eachNamed } from '../commands/run.js';
import type { Flags, Session } from '../commands/session.js';
import { nameOf, type Ref, type Writable } from './kind.js';

const scopes = { atespace: TagScope.ATESPACE, published: TagScope.PUBLISHED };

type TagFlags = Flags & { actor: string; scope: keyof typeof scopes };

const scopeOption = (): Option =>
  new Option('--scope <scope>', 'who may start from it: its own atespace, or all').choices(
    Object.keys(scopes),
  );

const createTag = ({ client, flags }: Session<TagFlags>, metadata: Ref): Promise<Tag> =>
  client.control.createTag({
    tag: { metadata, scope: scopes[flags.scope], sourceActor: parseRef(flags.actor, metadata.atespace) },
  });

const updateTag = ({ client, flags }: Session<TagFlags>, ref: Ref): Promise<Tag> =>
  retryingConflicts(async () => {
    const stored = await client.control.getTag({ tag: ref });
    return client.control.updateTag({ tag: { ...stored, scope: scopes[flags.scope] } });
  });

export const tag: Writable<Tag> = {
  schema: TagSchema,
  noun: 'tag',
  aliases: ['tags'],
  summary: 'a named snapshot that new actors can start from',
  scoped: true,
  columns: {
    STATE: ({ status }) => (status?.snapshot ? 'READY' : 'PENDING'),
    SCOPE: ({ scope }) => TagScope[scope],
    SOURCE: ({ sourceActor }) => nameOf(sourceActor),
  },
  get: ({ control }, tag) => control.getTag({ tag }),
  delete: ({ control }, tag) => control.deleteTag({ tag }),
  list: { key: 'tags', items: (client, { atespace }) => listTags(client, { atespace }) },
  manifest: {
    request: CreateTagRequestSchema,
    create: ({ control }, tag) => control.createTag({ tag }),
    update: ({ control }, tag) => control.updateTag({ tag }),
    fixed: ['sourceActor'],
    needs: ({ sourceActor }) => ({ noun: 'actor', ref: sourceActor }),
  },
  commands(on) {
    on('create')
      .argument('<name...>')
      .requiredOption('--actor <name>', 'the suspended actor whose snapshot it keeps')
      .addOption(scopeOption().default('atespace'))
      .addHelpText('after', examples('create tag shop/stocked --actor alice'))
      .action(eachNamed(tag, 'created', createTag));
    on('update')
      .argument('<name...>')
      .addOption(scopeOption().makeOptionMandatory())
      .addHelpText('after', examples('update tag shop/stocked --scope published'))
      .action(eachNamed(tag, 'updated', updateTag));
  },
};
