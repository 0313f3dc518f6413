import { create, type MessageInitShape } from '@bufbuild/protobuf';
import type { Command } from 'commander';
import { present } from '#domain';
import { type OperationSpecSchema, type StartOperationRequest, StartOperationRequestSchema } from '#protocol';
import { badInput } from '../bad-input.js';
import { examples } from '../commands/examples.js';
import { type Action, run } from '../commands/run.js';
import { type FilterFlags, filterOf, givenFilters, namesOf, refuseOptions } from './filter.js';
import { follow } from './follow.js';
import { filterOptions, withFilterOptions, withOperationOptions } from './options.js';
import { printPlan } from './report.js';

export type BulkFlags = FilterFlags & {
  all?: boolean;
  dryRun?: boolean;
  concurrency?: number;
  maxFailures?: number;
  detach?: boolean;
};

export type BulkAction = MessageInitShape<typeof OperationSpecSchema>['action'];

export function requestOf(flags: BulkFlags, action: BulkAction): StartOperationRequest {
  const { atespace, allAtespaces, all, concurrency, maxFailures } = flags;
  return create(StartOperationRequestSchema, {
    atespace,
    allAtespaces,
    spec: { filter: filterOf(flags), all, concurrency, maxFailures, action },
  });
}

type Verb<Of> = {
  /** What it does to the actors that are named. */
  named: Action;
  actionOf(flags: Of, words: string[]): BulkAction;
  /** Tells names from its other arguments. */
  isName?(word: string): boolean;
};

const bulkOptions = [
  ...Object.keys(filterOptions),
  'all',
  'allAtespaces',
  'dryRun',
  'concurrency',
  'maxFailures',
  'detach',
];

/** Lets `torpor VERB actors` take filters in place of names. */
export function addBulk<Of extends BulkFlags>(
  command: Command,
  { named, actionOf, isName = () => true }: Verb<Of>,
): void {
  const bulk = run<Of>(async (session, words) => {
    const { flags, client } = session;
    if (givenFilters(flags).length === 0 && !flags.all)
      throw badInput('Name the actors, or select them with -l or another filter. --all means every one.');
    if (!flags.atespace && !flags.allAtespaces)
      throw badInput('Say where to look: -a ATESPACE, or -A for every atespace.');
    const request = { ...requestOf(flags, actionOf(flags, words)), dryRun: flags.dryRun ?? false };
    const { operation, plan } = await client.operations.startOperation(request);
    await (plan ? printPlan(session, plan) : follow(session, present(operation)));
  });
  for (const argument of command.registeredArguments) argument.argOptional();
  const verb = command.parent?.name();
  withOperationOptions(withFilterOptions(command))
    .option('--all', 'every actor, in place of names or filters')
    .addHelpText(
      'after',
      examples(`${verb} actors -a shop -l tier=free${verb === 'label' ? ' trial-' : ''} --dry-run`),
    )
    .action((...args) => {
      if (!namesOf(command).some(isName)) return bulk(...args);
      refuseOptions(
        command.opts(),
        bulkOptions,
        'is for actors that are selected, not named. Leave out one or the other.',
      );
      return named(...args);
    });
}
