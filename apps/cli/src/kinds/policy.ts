import type { Command } from 'commander';
import { CreatePolicyRequestSchema, type Policy, type PolicyRule, PolicySchema } from '#protocol';
import { listAll } from '#sdk';
import { badInput } from '../bad-input.js';
import { examples } from '../commands/examples.js';
import { repeatedOption } from '../commands/options.js';
import { type Action, eachNamed, run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import type { Writable } from './kind.js';
import { user } from './user.js';

type PolicyFlags = Flags & { rule: string[]; description?: string };

function parseRule(text: string): Pick<PolicyRule, 'resource' | 'verbs' | 'atespace'> {
  const [, resource, verbs, atespace = ''] = /^([^:@]+):([^:@]+)(?:@([^:@]+))?$/.exec(text) ?? [];
  if (resource && verbs) return { resource, verbs: verbs.split(',').map((verb) => verb.trim()), atespace };
  throw badInput(
    `${JSON.stringify(text)} is not a rule. Write RESOURCE:VERBS or RESOURCE:VERBS@ATESPACE, as in actor:get,invoke@shop.`,
  );
}

const formatRule = ({ resource, verbs, atespace }: PolicyRule): string =>
  `${resource}:${verbs.join(',')}${atespace && `@${atespace}`}`;

const changeAttachments = (method: 'attachPolicy' | 'detachPolicy', outcome: string): Action =>
  run<Flags & { user: string }>(async (session, policies) => {
    const { user: name, atespace } = session.flags;
    // As from an unset shell variable. It would otherwise mean every atespace.
    if (atespace === '') throw badInput('-a is empty. Name an atespace, or leave it out to mean all.');
    for (const policy of policies) {
      const changed = await session.client.access[method]({ user: name, attachment: { policy, atespace } });
      const where = atespace && atespace !== '*' ? `in the atespace ${atespace}` : 'everywhere';
      await session.report(user, { atespace: '', name }, `${outcome} ${policy} ${where}`, changed.user);
    }
  });

const withAttachment = (command: Command): Command =>
  command
    .argument('<name...>')
    .requiredOption('--user <name>', 'the user')
    .option('-a, --atespace <atespace>', 'for this atespace alone (default: everywhere)');

export const policy: Writable<Policy> = {
  schema: PolicySchema,
  noun: 'policy',
  plural: 'policies',
  aliases: ['policies'],
  summary: 'rules that say what a user may do',
  scoped: false,
  columns: {
    DESCRIPTION: ({ description }) => description,
    RULES: ({ metadata, rules }) => (metadata?.uid ? rules.map(formatRule).join(' ') : '(built in)'),
  },
  get: async ({ access }, { name }) => (await access.getPolicy({ name })).policy,
  delete: async ({ access }, { name }) => (await access.deletePolicy({ name })).policy,
  list: {
    key: 'policies',
    items: ({ access }) => listAll(access.listPolicies, {}),
  },
  manifest: {
    request: CreatePolicyRequestSchema,
    create: async ({ access }, policy) => (await access.createPolicy({ policy })).policy,
    update: async ({ access }, policy) => (await access.updatePolicy({ policy })).policy,
  },
  commands(on) {
    on('create')
      .argument('<name...>')
      .addOption(
        repeatedOption('--rule <rule>', 'RESOURCE:VERBS, or RESOURCE:VERBS@ATESPACE').makeOptionMandatory(),
      )
      .option('--description <text>', 'what it is for')
      .addHelpText(
        'after',
        examples(
          'create policy caller --rule actor:get,invoke',
          'create policy borrower --rule template:use@shared',
        ),
      )
      .action(
        eachNamed<PolicyFlags>(policy, 'created', async ({ client, flags }, metadata) => {
          const content = { rules: flags.rule.map(parseRule), description: flags.description };
          return (await client.access.createPolicy({ policy: { metadata, ...content } })).policy;
        }),
      );
    withAttachment(on('attach'))
      .addHelpText('after', examples('attach policy readwrite --user alice -a shop'))
      .action(changeAttachments('attachPolicy', 'has the policy'));
    withAttachment(on('detach'))
      .addHelpText('after', examples('detach policy readwrite --user alice -a shop'))
      .action(changeAttachments('detachPolicy', 'no longer has the policy'));
  },
};
