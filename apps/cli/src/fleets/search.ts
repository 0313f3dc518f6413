import { create } from '@bufbuild/protobuf';
import type { Command } from 'commander';
import { ActorCountSchema, type LabeledActor } from '#protocol';
import { listAll, type TorporClient } from '#sdk';
import { badInput } from '../bad-input.js';
import { examples } from '../commands/examples.js';
import { formatLabels } from '../commands/labels.js';
import { getResources, run } from '../commands/run.js';
import type { Kind } from '../kinds/kind.js';
import { printMessage } from '../output/resources.js';
import { formatTable } from '../output/table.js';
import { type FilterFlags, filterOf, namesOf, refuseOptions } from './filter.js';
import { filterOptions, withFilterOptions } from './options.js';

export function searchActors({ fleets }: TorporClient, flags: FilterFlags): AsyncGenerator<LabeledActor> {
  const search = { atespace: flags.atespace, filter: filterOf(flags) };
  return listAll(fleets.searchActors, search);
}

const printCount = run<FilterFlags>(async ({ client, flags, format }) => {
  const { atespace, allAtespaces } = flags;
  if (!atespace && !allAtespaces) throw badInput('Say which actors to count: -a ATESPACE, or -A for all.');
  const search = { atespace, filter: filterOf(flags), count: true, pageSize: 1 };
  const { count = create(ActorCountSchema) } = await client.fleets.searchActors(search);
  if (format) return printMessage(ActorCountSchema, count, format, { alwaysEmitImplicit: true });
  const rows: [string, number][] = [...Object.entries(count.byState).sort(), ['TOTAL', count.total]];
  process.stdout.write(formatTable({ STATE: ([state]) => state, ACTORS: ([, actors]) => actors }, rows));
});

/** Lets `get actors` filter and count. */
export function addSearch(get: Command, kind: Kind<LabeledActor>): void {
  withFilterOptions(get)
    .option('--count', 'only say how many there are in each state')
    .option('--show-labels', 'add a column of labels')
    .addHelpText(
      'after',
      examples('get actors -A -l tier=free --state crashed', 'get actors -a shop --count'),
    )
    .action((...args) => {
      const flags = get.opts();
      if (namesOf(get).length > 0)
        refuseOptions(flags, [...Object.keys(filterOptions), 'count'], 'is for a list. Leave out the names.');
      if (flags.count) return printCount(...args);
      const labels = flags.showLabels && { LABELS: (actor: LabeledActor) => formatLabels(actor.labels) };
      return getResources(kind, { ...kind.columns, ...labels })(...args);
    });
}
