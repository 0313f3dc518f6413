import { type Command, Option } from 'commander';
import {
  CreateWebhookRequestSchema,
  CreateWebhookResponseSchema,
  type Webhook,
  WebhookSchema,
  WebhookStatus_State,
} from '#protocol';
import { listAll } from '#sdk';
import { badInput } from '../bad-input.js';
import { examples } from '../commands/examples.js';
import { targetOf } from '../commands/names.js';
import { listOption } from '../commands/options.js';
import { retryingConflicts } from '../commands/retry.js';
import { eachNamed, run } from '../commands/run.js';
import type { Flags, Session } from '../commands/session.js';
import { kindOf } from '../log/filter.js';
import { showSecret } from '../output/show-secret.js';
import { remark } from '../output/terminal.js';
import { nameOf, type Ref, type Writable } from './kind.js';

type WebhookFlags = Flags & {
  url?: string;
  kind?: string[];
  type?: string[];
  retryFor?: string;
  disable?: boolean;
  enable?: boolean;
};

function fieldsOf({ url, kind, type: types, retryFor, disable, enable }: WebhookFlags): Partial<Webhook> {
  const given = { url, kinds: kind?.map(kindOf), types, retryFor, disabled: enable ? false : disable };
  return Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined));
}

const withFilterOptions = (command: Command): Command =>
  command
    .addOption(listOption('--kind <kinds>', 'only the events of these kinds, such as actor'))
    .addOption(listOption('--type <types>', 'only these types of event, such as ActorCrashed'))
    .option('--retry-for <time>', 'the age at which an event that keeps failing is given up (default: 24h)');

const createWebhook = run<WebhookFlags>(async (session, [name = '']) => {
  const { url, kinds, types, retryFor } = fieldsOf(session.flags);
  const metadata = targetOf(webhook, name, session.flags.atespace);
  const response = await session.client.webhooks.createWebhook({
    webhook: { metadata, url, kinds, types, retryFor },
  });
  await showSecret(session, CreateWebhookResponseSchema, response, `webhook ${nameOf(metadata)} created`);
});

function updateWebhook(
  { client: { webhooks }, flags }: Session<WebhookFlags>,
  ref: Ref,
): Promise<Webhook | undefined> {
  const changes = fieldsOf(flags);
  if (Object.keys(changes).length === 0)
    throw badInput('Name a change: --url, --kind, --type, --retry-for, --disable or --enable.');
  return retryingConflicts(async () => {
    const stored = (await webhooks.getWebhook({ webhook: ref })).webhook as Webhook;
    return (await webhooks.updateWebhook({ webhook: { ...stored, ...changes } })).webhook;
  });
}

export const webhook: Writable<Webhook> = {
  schema: WebhookSchema,
  noun: 'webhook',
  aliases: ['webhooks'],
  summary: 'a URL that is sent the events of an atespace',
  scoped: true,
  columns: {
    STATE: ({ status }) => status && WebhookStatus_State[status.state],
    DELIVERED: ({ status }) => status?.delivered.toString(),
    RETRYING: ({ status }) => status?.retrying,
    'GIVEN-UP': ({ status }) => status?.givenUp.toString(),
    URL: ({ url }) => url,
  },
  trouble: ({ status }) => status?.message,
  get: async ({ webhooks }, webhook) => (await webhooks.getWebhook({ webhook })).webhook,
  delete: async ({ webhooks }, webhook) => (await webhooks.deleteWebhook({ webhook })).webhook,
  list: {
    key: 'webhooks',
    items: (client, { atespace }) => listAll(client.webhooks.listWebhooks, { atespace }),
  },
  manifest: {
    request: CreateWebhookRequestSchema,
    async create({ webhooks }, webhook) {
      const created = (await webhooks.createWebhook({ webhook })).webhook;
      // The output of `apply` often ends up in the logs of a pipeline.
      remark(
        `Its secret is not shown. "torpor webhook rotate ${nameOf(webhook.metadata)}" prints a new one.`,
      );
      return created;
    },
    update: async ({ webhooks }, webhook) => (await webhooks.updateWebhook({ webhook })).webhook,
  },
  commands(on) {
    withFilterOptions(on('create').argument('<name>').requiredOption('--url <url>', 'where the events go'))
      .addHelpText(
        'after',
        examples('create webhook shop/ops --url https://example.com/hook --kind actor > ops.secret'),
      )
      .action(createWebhook);
    withFilterOptions(on('update').argument('<name...>').option('--url <url>', 'where the events go'))
      .option('--disable', 'send nothing for now')
      .addOption(new Option('--enable', 'go on from where it stopped').conflicts('disable'))
      .addHelpText('after', examples('update webhook shop/ops --enable', "update webhook shop/ops --type ''"))
      .action(eachNamed(webhook, 'updated', updateWebhook));
  },
};
