import {
  type Blueprint,
  BlueprintSchema,
  CreateBlueprintRequestSchema,
  CreateBlueprintResponseSchema,
} from '#protocol';
import { listAll } from '#sdk';
import { examples } from '../commands/examples.js';
import { targetOf } from '../commands/names.js';
import { listOption } from '../commands/options.js';
import { run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { showSecret } from '../output/show-secret.js';
import { remark } from '../output/terminal.js';
import { nameOf, type Writable } from './kind.js';

const register = run<Flags & { url?: string; for?: string[] }>(async (session, [name = '']) => {
  const { url, for: atespaces } = session.flags;
  const metadata = targetOf(blueprint, name, undefined);
  const response = await session.client.blueprints.createBlueprint({
    blueprint: { metadata, url, atespaces },
  });
  await showSecret(session, CreateBlueprintResponseSchema, response, `blueprint ${nameOf(metadata)} created`);
});

export const blueprint: Writable<Blueprint> = {
  schema: BlueprintSchema,
  noun: 'blueprint',
  aliases: ['blueprints'],
  summary: 'a process of your own that turns parameters into a stack',
  scoped: false,
  columns: {
    ATESPACES: ({ atespaces }) => atespaces.join(',') || 'all',
    URL: ({ url }) => url,
  },
  get: async ({ blueprints }, { name }) => (await blueprints.getBlueprint({ name })).blueprint,
  delete: async ({ blueprints }, { name }) => (await blueprints.deleteBlueprint({ name })).blueprint,
  list: {
    key: 'blueprints',
    items: (client) => listAll(client.blueprints.listBlueprints, {}),
  },
  manifest: {
    request: CreateBlueprintRequestSchema,
    async create({ blueprints }, given) {
      const created = (await blueprints.createBlueprint({ blueprint: given })).blueprint;
      // The output of `apply` often ends up in the logs of a pipeline.
      remark(
        `Its secret is not shown. "torpor blueprint rotate ${nameOf(given.metadata)}" prints a new one.`,
      );
      return created;
    },
    update: async ({ blueprints }, given) =>
      (await blueprints.updateBlueprint({ blueprint: given })).blueprint,
  },
  commands(on) {
    on('create')
      .argument('<name>')
      .requiredOption('--url <url>', 'where it is served')
      .addOption(listOption('--for <atespaces>', 'whose stacks may name it (default: all)'))
      .addHelpText('after', examples('create blueprint team --url http://127.0.0.1:8090/team > team.secret'))
      .action(register);
  },
};
