import { present } from '#domain';
import { ApplyStackRequestSchema, type RoleStatus, type Stack, StackPhase, StackSchema } from '#protocol';
import { listAll } from '#sdk';
import { describeRendering } from '../blueprints/report.js';
import { examples } from '../commands/examples.js';
import { targetOf } from '../commands/names.js';
import { waitOption } from '../commands/options.js';
import { eachNamed, run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { follow } from '../fleets/follow.js';
import { detachOption } from '../fleets/options.js';
import { documentOf, printDocument } from '../output/resources.js';
import { formatTable } from '../output/table.js';
import { remark, say, write } from '../output/terminal.js';
import { awaitRollout } from '../stacks/follow.js';
import { countOf, linesOfPlan, printSteps } from '../stacks/report.js';
import { type Kind, nameOf } from './kind.js';

const describe = run(async ({ client, flags, format }, [name = '']) => {
  const found = present(await stack.get(client, targetOf(stack, name, flags.atespace)));
  if (format) return printDocument(documentOf(stack, found), format);
  const { phase, revision, principal, message, roles } = present(found.status);
  say(
    `stack ${nameOf(found.metadata)} (revision ${revision}, for ${principal}) is ${StackPhase[phase]}. ${message}`.trim(),
  );
  const table = formatTable<RoleStatus>(
    {
      ROLE: (role) => role.name,
      TEMPLATE: (role) => found.roles.find((each) => each.name === role.name)?.template,
      WANTED: ({ wanted }) => wanted,
      EXISTING: ({ existing }) => existing,
      UPDATED: ({ updated }) => updated,
      AVAILABLE: ({ available }) => available,
    },
    roles,
  );
  await write(table);
  await describeRendering(found);
});

const remove = run<Flags & { dryRun?: boolean; detach?: boolean; force?: boolean }>(
  async (session, names) => {
    const { atespace, dryRun, force } = session.flags;
    for (const ref of names.map((name) => targetOf(stack, name, atespace))) {
      const { operation, plan } = await session.client.stacks.deleteStack({ stack: ref, dryRun, force });
      await (operation ? follow(session, operation) : printSteps(session, present(plan)));
    }
  },
);

export const stack: Kind<Stack> = {
  schema: StackSchema,
  noun: 'stack',
  aliases: ['stacks'],
  summary: 'a team of actors and what they need, kept as declared',
  scoped: true,
  columns: {
    PHASE: ({ status }) => StackPhase[status?.phase ?? 0],
    REVISION: ({ status }) => status?.revision,
    UPDATED: (each) => `${countOf(each, 'updated')}/${countOf(each, 'wanted')}`,
    AVAILABLE: (each) => `${countOf(each, 'available')}/${countOf(each, 'wanted')}`,
  },
  trouble: ({ status }) => status?.message || undefined,
  get: async ({ stacks }, ref) => (await stacks.getStack({ stack: ref })).stack,
  list: {
    key: 'stacks',
    items: (client, { atespace }) => listAll(client.stacks.listStacks, { atespace }),
  },
  manifest: {
    request: ApplyStackRequestSchema,
    create: async ({ stacks }, given) => (await stacks.applyStack({ stack: given })).stack,
    async update({ stacks }, given) {
      const { stack: now, changed } = await stacks.applyStack({ stack: given });
      return changed ? now : undefined;
    },
    async rehearse({ stacks }, given, assumeMissing) {
      const { changed, plan } = await stacks.applyStack({ stack: given, dryRun: true, assumeMissing });
      return { changed, steps: linesOfPlan(plan) };
    },
    needs: ({ metadata, dependsOn }) =>
      dependsOn.map((name) => ({ noun: 'stack', ref: { atespace: metadata?.atespace ?? '', name } })),
  },
  wait: awaitRollout,
  commands(on) {
    const example = (verb: string): string => examples(`${verb} stack demo/team`);
    on('get').addOption(waitOption('it is rolled out'));
    on('describe').argument('<name>').addHelpText('after', example('describe')).action(describe);
    on('delete')
      .option('--force', "run none of its blueprint's hooks, and heed no protection")
      .option('--dry-run', 'only show what would be deleted, in order')
      .addOption(detachOption())
      .action(remove);
    on('resume')
      .argument('<name...>')
      .addHelpText('after', example('resume'))
      .action(
        eachNamed(stack, 'is running', async ({ client }, ref) => {
          const { stack: resumed, problems } = await client.stacks.resumeStack({ stack: ref });
          for (const { actor, failure } of problems)
            remark(`${nameOf(actor)} is not running: ${failure?.message}`);
          return resumed;
        }),
      );
    on('suspend')
      .argument('<name...>')
      .addHelpText('after', example('suspend'))
      .action(
        eachNamed(
          stack,
          'is suspended',
          async ({ client }, ref) => (await client.stacks.suspendStack({ stack: ref })).stack,
        ),
      );
  },
};
