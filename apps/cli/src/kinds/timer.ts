import { create } from '@bufbuild/protobuf';
import { type Timestamp, timestampFromMs } from '@bufbuild/protobuf/wkt';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { CreateTimerRequestSchema, type Timer, TimerSchema, TimerState } from '#protocol';
import { listAll } from '#sdk';
import { badInput } from '../bad-input.js';
import { examples } from '../commands/examples.js';
import { parseRef } from '../commands/names.js';
import { repeatedOption } from '../commands/options.js';
import { eachNamed } from '../commands/run.js';
import type { Flags, Session } from '../commands/session.js';
import { duration } from '../flags/durations.js';
import { parseHeaders } from '../flags/headers.js';
import { parseMoment } from '../flags/moments.js';
import { parseCount } from '../flags/numbers.js';
import { formatTimestamp } from '../output/units.js';
import type { Ref, Writable } from './kind.js';

type TimerFlags = Flags & {
  actor: string;
  at?: Timestamp;
  in?: Timestamp;
  cron?: string;
  timeZone?: string;
  method?: string;
  path?: string;
  port?: number;
  header?: string[];
  body?: string;
  maxAttempts?: number;
  answerWithin?: string;
};

const parseDelay = duration({ longest: '999999d', examples: '90s, 1h30m or 7d', mayBeZero: true });

const timeIn = (text: string): Timestamp => timestampFromMs(Date.now() + parseDelay(text));

function timeAt(text: string): Timestamp {
  const time = /^\d{4}-/.test(text) && parseMoment(text);
  if (time) return time;
  throw new InvalidArgumentError('Give a date and time such as 2030-01-31T09:00Z, or use --in.');
}

function actorIn(atespace: string | undefined, text: string): Ref {
  const actor = parseRef(text, atespace);
  if (!atespace || actor.atespace === atespace) return actor;
  throw badInput(`The actor "${text}" is not in the atespace "${atespace}", and a timer is in its actor's.`);
}

/** `--actor shop/alice` makes `-a shop` needless. */
function takeAtespaceOfActor(command: Command): void {
  const { actor, atespace } = command.opts<Partial<TimerFlags>>();
  if (actor?.includes('/') && !atespace) command.setOptionValue('atespace', parseRef(actor).atespace);
}

async function createTimer(
  { client, flags }: Session<TimerFlags>,
  metadata: Ref,
): Promise<Timer | undefined> {
  const { cron, timeZone, path, port, body, maxAttempts } = flags;
  const at = flags.in ?? flags.at;
  if (!at && cron === undefined) throw badInput('Say when it fires: --in, --at or --cron.');
  const headers = parseHeaders(flags.header);
  const timer = create(TimerSchema, {
    metadata,
    actor: actorIn(metadata.atespace, flags.actor).name,
    at,
    cron,
    timeZone,
    request: { method: flags.method?.toUpperCase(), path, port, headers, body },
    maxAttempts,
    timeout: flags.answerWithin,
  });
  return (await client.timers.createTimer({ timer })).timer;
}

export const timer: Writable<Timer> = {
  schema: TimerSchema,
  noun: 'timer',
  aliases: ['timers'],
  summary: 'a request that wakes an actor at a time, or by a cron line',
  scoped: true,
  columns: {
    ACTOR: ({ actor }) => actor,
    SCHEDULE: ({ cron, timeZone }) => (cron ? `${cron} ${timeZone}`.trim() : 'once'),
    STATE: ({ status }) => TimerState[status?.state ?? 0],
    NEXT: ({ status }) => formatTimestamp(status?.firing?.retryTime ?? status?.nextTime),
    LAST: ({ status }) => status?.lastResult?.httpStatus || status?.lastResult?.failure?.reason,
  },
  trouble: ({ status }) => status?.lastResult?.failure?.message,
  get: async ({ timers }, timer) => (await timers.getTimer({ timer })).timer,
  delete: async ({ timers }, timer) => (await timers.deleteTimer({ timer })).timer,
  list: {
    key: 'timers',
    items(client, { atespace, actor: text }: Flags & { actor?: string }) {
      const actor = text === undefined ? undefined : actorIn(atespace, text);
      const filter = { atespace: actor?.atespace ?? atespace, actor: actor?.name };
      return listAll(client.timers.listTimers, filter);
    },
  },
  manifest: {
    request: CreateTimerRequestSchema,
    create: async ({ timers }, timer) => (await timers.createTimer({ timer })).timer,
    // Each firing raises the version, which says nothing against this change.
    update: async ({ timers }, { metadata, ...timer }) =>
      (await timers.applyTimer({ timer: { ...timer, metadata: metadata && { ...metadata, version: 0n } } }))
        .timer,
    fixed: ['actor'],
    needs: ({ metadata, actor }) => ({
      noun: 'actor',
      ref: { atespace: metadata?.atespace ?? '', name: actor },
    }),
  },
  commands(on) {
    on('get').option('--actor <name>', 'list only those of this actor');
    for (const verb of ['get', 'create'] as const) on(verb).hook('preAction', takeAtespaceOfActor);
    on('create')
      .argument('<name...>')
      .requiredOption('--actor <name>', 'the actor that it calls')
      .addOption(
        new Option('--in <time>', 'fire once, after this long').argParser(timeIn).conflicts(['at', 'cron']),
      )
      .addOption(
        new Option('--at <time>', 'fire once, at this time; local unless it names an offset')
          .argParser(timeAt)
          .conflicts('cron'),
      )
      .option('--cron <line>', 'fire by this cron line, in quotes')
      .option('--time-zone <zone>', 'of the cron line, such as Europe/Berlin (default: UTC)')
      .option('--method <method>', 'of the request (default: POST)')
      .option('--path <path>', 'of the request (default: /)')
      .option('--port <port>', "of the request (default: that of the actor's settings)", parseCount)
      .addOption(repeatedOption('--header <header>', 'of the request, as "NAME: VALUE"'))
      .option('--body <text>', 'of the request')
      .option('--max-attempts <count>', 'how often the actor may fail one firing (default: 10)', parseCount)
      .option('--answer-within <time>', 'how long the actor has to answer (default: 1m)')
      .addHelpText(
        'after',
        examples(
          'create timer shop/remind-alice --actor alice --in 2h --path /remind',
          'create timer shop/digest --actor alice --cron "0 9 * * mon-fri" --time-zone Europe/Berlin',
        ),
      )
      .action(eachNamed(timer, 'created', createTimer));
  },
};
