import { present } from '#domain';
import { badInput } from '../bad-input.js';
import { run } from '../commands/run.js';
import { wholeSeconds } from '../flags/durations.js';
import { nameOf } from '../kinds/kind.js';
import { remark } from '../output/terminal.js';
import { type BulkFlags, requestOf } from './bulk.js';
import { confirm } from './confirm.js';
import { templateOf } from './filter.js';
import { follow } from './follow.js';
import { doneOf, linesOf, printPlan } from './report.js';

type UpgradeFlags = BulkFlags & {
  from: string;
  to: string;
  canary?: number;
  /** In milliseconds. */
  soak?: number;
  haltAfterCanary?: boolean;
  yes?: boolean;
};

export const upgrade = run<UpgradeFlags>(async (session) => {
  const { flags, client } = session;
  const { canary, soak, haltAfterCanary } = flags;
  if (!canary && (soak || haltAfterCanary)) throw badInput('Say how many canaries there are: --canary N.');
  const from = templateOf(flags.from, flags.atespace);
  const to = templateOf(flags.to, flags.atespace ?? from.atespace);
  const atespace = flags.allAtespaces ? undefined : (flags.atespace ?? from.atespace);
  const value = {
    from,
    to,
    canaries: canary,
    soakSeconds: wholeSeconds(soak),
    haltAfterCanaries: haltAfterCanary,
  };
  const request = requestOf({ ...flags, atespace }, { case: 'upgrade', value });

  const plan = present((await client.operations.startOperation({ ...request, dryRun: true })).plan);
  const expected = present(plan.expected);
  if (doneOf(expected) === 0) {
    // Fails for a misspelt name.
    await client.control.getActorTemplate({ actorTemplate: from });
    remark(
      `No actor of ${nameOf(from)} matches${atespace ? ` in ${atespace}. -A looks in every atespace` : ''}.`,
    );
  }
  if (flags.dryRun) return printPlan(session, plan);
  if (doneOf(expected) === 0) return;
  if (expected.changed === 0 && expected.skipped === plan.matched) {
    for (const line of linesOf(plan)) remark(line);
    throw badInput(`No actor can be moved to ${nameOf(to)}. Nothing has changed.`);
  }
  await confirm(plan, flags);
  await follow(session, present((await client.operations.startOperation(request)).operation));
});
