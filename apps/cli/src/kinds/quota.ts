import { create } from '@bufbuild/protobuf';
import { ApplyQuotaRequestSchema, type Quota, QuotaSchema } from '#protocol';
import type { TorporClient } from '#sdk';
import { badInput } from '../bad-input.js';
import { examples } from '../commands/examples.js';
import { eachNamed } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { formatBytes } from '../output/units.js';
import type { Writable } from './kind.js';

type QuotaFlags = Flags & {
  actors?: string;
  runningActors?: string;
  storedBytes?: string;
  maxAwake?: string;
};

/** What a flag says to leave a limit to the operator's default. */
const unset = 'default';

const apply = async ({ quotas }: TorporClient, quota: Quota): Promise<Quota | undefined> =>
  (await quotas.applyQuota({ quota })).quota;

const share = <Amount>(
  used: Amount | undefined,
  limit: Amount | undefined,
  format: (amount: Amount) => string,
): string => [used, limit].flatMap((amount) => (amount === undefined ? [] : format(amount))).join('/');

function countAfter(flag: string, text: string | undefined, before: number | undefined): number | undefined {
  if (text === undefined) return before;
  if (text === unset) return undefined;
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw badInput(
    `${flag} must be a whole number below a billion, or "${unset}", not ${JSON.stringify(text)}.`,
  );
}

function textAfter(flag: string, text: string | undefined, before: string): string {
  if (text === '') throw badInput(`${flag} is empty. Give a limit, or "${unset}".`);
  return text === unset ? '' : (text ?? before);
}

function changedBy({ actors, runningActors, storedBytes, maxAwake }: QuotaFlags, before: Quota): Quota {
  if ((actors ?? runningActors ?? storedBytes ?? maxAwake) === undefined)
    throw badInput('Name a limit: --actors, --running-actors, --stored-bytes or --max-awake.');
  return create(QuotaSchema, {
    metadata: before.metadata,
    actors: countAfter('--actors', actors, before.actors),
    runningActors: countAfter('--running-actors', runningActors, before.runningActors),
    storedBytes: textAfter('--stored-bytes', storedBytes, before.storedBytes),
    maxAwake: textAfter('--max-awake', maxAwake, before.maxAwake),
  });
}

export const quota: Writable<Quota> = {
  schema: QuotaSchema,
  noun: 'quota',
  aliases: ['quotas'],
  summary: 'what an atespace may use; it goes by the name of that atespace',
  scoped: false,
  columns: {
    ACTORS: ({ status }) => share(status?.used?.actors, status?.limits?.actors, String),
    RUNNING: ({ status }) => share(status?.used?.runningActors, status?.limits?.runningActors, String),
    STORED: ({ status }) =>
      share(status?.used?.storedBytes, status?.limits?.storedBytes, (bytes) => formatBytes(Number(bytes))),
    'MAX-AWAKE': ({ status }) => status?.limits?.maxAwake,
  },
  get: async ({ quotas }, atespace) => (await quotas.getQuota({ atespace })).quota,
  delete: async ({ quotas }, atespace) => (await quotas.deleteQuota({ atespace })).quota,
  manifest: { request: ApplyQuotaRequestSchema, create: apply, update: apply },
  commands(on) {
    on('update')
      .argument('<atespace...>')
      .option('--actors <count>', 'how many actors it may have')
      .option('--running-actors <count>', 'how many of them may be awake')
      .option('--stored-bytes <size>', 'how much it may store, such as 10Gi')
      .option('--max-awake <time>', 'how long an actor may stay awake, such as 1h')
      .addHelpText(
        'after',
        `\nA limit that is not named stays as it is, and "${unset}" returns one to the operator's default.`,
      )
      .addHelpText(
        'after',
        examples('update quota shop --actors 1000 --running-actors 10 --stored-bytes 50Gi'),
      )
      .action(
        eachNamed<QuotaFlags>(quota, 'updated', async ({ client, flags }, ref) =>
          apply(client, changedBy(flags, (await quota.get(client, ref)) ?? create(QuotaSchema))),
        ),
      );
  },
};
