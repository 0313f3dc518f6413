import { present } from '#domain';
import { type Report, slotsByAtespace } from '../evictor.js';
import { type Candidate, chooseVictims } from '../victims.js';
import { amountOf, type Prospects, uidOf } from './gang-plan.js';
import type { Claim, Survey } from './holds.js';
import { minus, nothing, plus } from './seating.js';

/** What the workers said, and the cache just after. */
export type Outlook = {
  payer: string;
  survey: Survey;
  reports: ReadonlyMap<string, Report>;
  /** All of the gang's members, and those whose room it counts on. */
  members: ReadonlySet<string>;
  placed: ReadonlySet<string>;
};

/** No member makes way for its own gang, if that needs it, or for another. */
function isSpared({ survey, members, placed }: Outlook, uid: string): boolean {
  return members.has(uid) ? placed.has(uid) : survey.claims.get(uid)?.reserved === true;
}

/** Who would make way now, by the rules for any waiter. Those that are `leaving` already come first. */
export function evictable(outlook: Outlook, leaving: Candidate[], waitedMs: number): Candidate[] {
  const { payer, survey, reports } = outlook;
  const held = slotsByAtespace([...reports.values()]);
  const yields = (candidate: Candidate): boolean => {
    const claim = survey.claims.get(uidOf(candidate));
    return claim?.worker === candidate.worker && !claim.held && !isSpared(outlook, uidOf(candidate));
  };
  const gone = new Set(leaving.map(uidOf));
  const others = [...reports.values()].flatMap((report) => {
    const candidates = report.candidates.filter((each) => yields(each) && !gone.has(uidOf(each)));
    return chooseVictims(candidates, { waiters: candidates.map(() => payer), waitedMs, held });
  });
  return [...leaving.filter(yields), ...others.sort((one, other) => other.idleMs - one.idleMs)];
}

/** The most that waiting could bring: all but the room of actors that are kept awake, and of gangs. */
export function bestProspects(outlook: Outlook): Prospects {
  const { payer, survey, reports, members } = outlook;
  const claims = [...survey.claims];
  const prospectsOn = (worker: string, counts: (payer: string) => boolean, total: number) => {
    const { candidates = [], tenancies = [] } = reports.get(worker) ?? {};
    const willing = new Set(candidates.map(uidOf));
    const here = claims.filter(([, claim]) => claim.worker === worker && counts(claim.payer));
    const movable = here.filter(([uid]) => willing.has(uid) && !isSpared(outlook, uid));
    // What the gang holds itself is counted as free already.
    const isFixed = ([uid, { held }]: [string, Claim]): boolean =>
      held ? held === 'ready' || members.has(uid) : willing.has(uid) && isSpared(outlook, uid);
    const fixed = here.filter(isFixed);
    const staying = tenancies.reduce((sum, each) => sum + (counts(each.atespace) ? each.staying : 0), 0);
    return { slots: Math.max(movable.length, total - staying - fixed.length), movable, fixed };
  };

  const workers = new Map(
    [...survey.workers].map(([name, { used }]) => {
      const { slots, movable, fixed } = prospectsOn(name, () => true, used.slots);
      // A worker does not say how large those are that are starting, stopping or in a long request.
      const amount =
        slots > movable.length
          ? fixed.reduce((rest, [, claim]) => minus(rest, amountOf(claim)), used)
          : movable.reduce((sum, [, claim]) => plus(sum, amountOf(claim)), nothing);
      return [name, { ...amount, slots }];
    }),
  );
  const quota = [...survey.places.keys()].reduce(
    (sum, name) => sum + prospectsOn(name, (each) => each === payer, present(survey.places.get(name))).slots,
    0,
  );
  return { workers, quota };
}
