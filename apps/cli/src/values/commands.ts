import { toJson } from '@bufbuild/protobuf';
import { timestampDate } from '@bufbuild/protobuf/wkt';
import { type Command, InvalidArgumentError } from 'commander';
import { type ConfigMap, type Secret, type ValueVersion, ValueVersionSchema } from '#protocol';
import type { TorporClient } from '#sdk';
import { examples } from '../commands/examples.js';
import { targetOf } from '../commands/names.js';
import { run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import type { Verb } from '../commands/verbs.js';
import type { Kind, Ref } from '../kinds/kind.js';
import { printDocument } from '../output/resources.js';
import { type Columns, formatTable } from '../output/table.js';
import { readValues, type SourceFlags, withSourceOptions } from './sources.js';

type ValueSet = Secret | ConfigMap;

/** How the commands that secrets and config maps share reach the one or the other. */
export type ValueSetCalls = {
  put(
    client: TorporClient,
    ref: Ref,
    values: Record<string, Buffer>,
    onlyNew?: boolean,
  ): Promise<{ stored?: ValueSet; created: boolean; changed: boolean }>;
  versions(client: TorporClient, ref: Ref): Promise<{ versions: ValueVersion[] }>;
  rollBack(
    client: TorporClient,
    ref: Ref,
    version: bigint,
  ): Promise<{ stored?: ValueSet; formerVersion: bigint }>;
};

export function parseVersion(text: string): bigint {
  if (/^[1-9]\d{0,17}$/.test(text)) return BigInt(text);
  throw new InvalidArgumentError('Give the number of a version, as "torpor history" shows it.');
}

export const valueSetColumns: Kind<ValueSet>['columns'] = {
  VERSION: ({ status }) => status?.version.toString(),
  KEYS: ({ status }) => status?.keys.join(','),
};

const versionColumns: Columns<ValueVersion> = {
  VERSION: ({ version }) => version.toString(),
  CREATED: ({ createTime }) => createTime && timestampDate(createTime).toISOString(),
  BY: ({ principal }) => principal,
  KEYS: ({ keys }) => keys.join(','),
  'ROLLED-BACK-TO': ({ rolledBackTo }) => (rolledBackTo ? rolledBackTo.toString() : undefined),
};

export function addValueSetCommands(kind: Kind, calls: ValueSetCalls, on: (verb: Verb) => Command): void {
  withSourceOptions(on('create'))
    .argument('<name>')
    .option('--only-new', 'refuse a name that exists, whose values are otherwise all replaced')
    .addHelpText(
      'after',
      examples(
        `create ${kind.noun} shop/db --from-literal user=shop --from-file ca.pem`,
        `create ${kind.noun} shop/env --from-env-file .env`,
      ),
    )
    .action(
      run<SourceFlags & { onlyNew?: boolean }>(async (session, [name = '']) => {
        const { flags } = session;
        const [ref, values] = [targetOf(kind, name, flags.atespace), await readValues(flags)];
        const { stored, created, changed } = await calls.put(session.client, ref, values, flags.onlyNew);
        const replaced = changed ? `replaced, as version ${stored?.status?.version}` : 'unchanged';
        await session.report(kind, ref, created ? 'created' : replaced, stored);
      }),
    );
  on('history')
    .argument('<name>')
    .addHelpText('after', examples(`history ${kind.noun} shop/db`))
    .action(
      run(async ({ client, flags, format }, [name = '']) => {
        const { versions } = await calls.versions(client, targetOf(kind, name, flags.atespace));
        if (format)
          await printDocument({ versions: versions.map((one) => toJson(ValueVersionSchema, one)) }, format);
        else process.stdout.write(formatTable(versionColumns, versions));
      }),
    );
  on('rollback')
    .argument('<name>')
    .requiredOption('--to <version>', 'the version whose values it gets', parseVersion)
    .addHelpText('after', examples(`rollback ${kind.noun} shop/db --to 1`))
    .action(
      run<Flags & { to: bigint }>(async (session, [name = '']) => {
        const { atespace, to } = session.flags;
        const ref = targetOf(kind, name, atespace);
        const { stored, formerVersion } = await calls.rollBack(session.client, ref, to);
        const now = stored?.status?.version;
        const outcome =
          now === formerVersion ? 'unchanged' : `rolled back to version ${to}, as version ${now}`;
        await session.report(kind, ref, outcome, stored);
      }),
    );
}
