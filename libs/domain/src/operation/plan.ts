import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type ActorRecord, ActorState, type OperationRecord } from '#protocol';
import { bootsAfreshOnUndo, hasWokenSinceUpgrade } from '../actor/upgrade.js';
import { formatRef, identityOf, present, refOf } from '../kind.js';
import { externalVolumesOf, ownVolumesOf } from '../volume/own-volumes.js';
import { isBeingUndone, upgradeOf } from './operation-kind.js';
import { noProgress, withResult } from './progress.js';
import { concerns, type Templates, verdictOn } from './verdicts.js';

const exampleLimit = 20;
const noteLimit = 30;

/** Works out a dry run, an actor at a time. */
export class Planner {
  private expected = noProgress();
  private readonly examples: pb.ObjectRef[] = [];
  /** How many actors each holds for. */
  private readonly consequences = new Map<string, number>();

  constructor(
    private readonly operation: OperationRecord,
    private readonly templates: Templates,
  ) {}

  consider(actor: ActorRecord): void {
    if (!concerns(this.operation, actor)) return;
    const verdict = verdictOn(this.operation, actor, this.templates);
    const ref = create(pb.ObjectRefSchema, refOf(actor.metadata));
    this.expected = withResult(this.expected, ref, verdict === 'due' ? { is: 'changed' } : verdict);
    if (verdict !== 'due') return;
    if (this.examples.length < exampleLimit) this.examples.push(ref);
    for (const each of consequencesFor(this.operation, actor, this.templates))
      if (each) this.consequences.set(each, (this.consequences.get(each) ?? 0) + 1);
  }

  plan(matched: number): pb.OperationPlan {
    const notes = [...this.consequences]
      .sort(([one], [other]) => Number(other.startsWith('Lost')) - Number(one.startsWith('Lost')))
      .slice(0, noteLimit)
      .map(([what, count]) => `${what} (${count} ${count === 1 ? 'actor' : 'actors'}).`);
    const { expected, examples } = this;
    if (expected.changed > 0) notes.push(...warningsOf(this.operation, this.templates));
    return create(pb.OperationPlanSchema, { matched, expected, examples, notes });
  }
}

type Consequence = string | false | undefined;

const durableDirectoriesOf = (template: pb.ActorTemplate | undefined): string[] =>
  template?.volumes.filter(({ durableDir }) => durableDir).map(({ name }) => name) ?? [];

export const hasRun = ({ epoch, snapshot }: ActorRecord): boolean => epoch > 0 || snapshot !== undefined;

export const memoryLoss = 'memory, and all files outside durable directories';
const memoryLost = `Lost: ${memoryLoss}`;

function consequencesFor(operation: OperationRecord, actor: ActorRecord, { to }: Templates): Consequence[] {
  if (isBeingUndone(operation)) {
    return [
      hasWokenSinceUpgrade(actor)
        ? 'Lost: all that was done since the upgrade, in durable directories too. A point named "undo" keeps it'
        : 'Nothing is lost: not woken since the upgrade',
      bootsAfreshOnUndo(actor) &&
        'Not taken back: external volumes. The old memory would not fit them, so it boots afresh',
    ];
  }
  switch (operation.spec?.action.case) {
    case 'upgrade':
      return [...consequencesOfUpgrade(actor, present(to)), ...consequencesForVolumes(actor, present(to))];
    case 'restart':
      return [hasRun(actor) && memoryLost];
    case 'revert':
      return ['Lost: all that was done since the last snapshot'];
    case 'delete':
      return [
        hasRun(actor) && 'Lost for good: memory, files and points',
        ownVolumesOf(actor).length > 0 &&
          'Lost for good: its own volumes, unless their reclaim rule is retain',
      ];
    default:
      return [];
  }
}

function consequencesOfUpgrade(actor: ActorRecord, to: pb.TemplateRecord): Consequence[] {
  const future = durableDirectoriesOf(to.spec);
  const kept = durableDirectoriesOf(actor.template).filter((name) => future.includes(name));
  const dropped = durableDirectoriesOf(actor.template).filter((name) => !future.includes(name));
  return [
    hasRun(actor) &&
      (kept.length > 0 ? memoryLost : 'Lost: memory and all files, since no durable directory stays'),
    hasRun(actor) && dropped.length > 0 && `Lost: the durable directories ${dropped.join(', ')}`,
    actor.templateSettings && !to.settings && 'Lost: the template settings, since the new template has none',
    kept.length > 0 && `Kept: the durable directories ${kept.join(', ')}`,
    'Kept: a point to rewind to, with the state and the template from before',
    actor.state === ActorState.RUNNING || actor.state === ActorState.RESUMING
      ? 'Awake: suspended, moved and booted afresh, which ends open connections'
      : 'Asleep: left so, to boot afresh at the next wake',
  ];
}

function consequencesForVolumes(actor: ActorRecord, to: pb.TemplateRecord): Consequence[] {
  const future = externalVolumesOf({ template: to.spec }).map(({ name }) => name);
  const mounts = externalVolumesOf(actor).map(({ name }) => name);
  const dropped = mounts.filter((name) => !future.includes(name));
  return [
    dropped.length < mounts.length && 'Untouched: external volumes, which an undo does not take back',
    dropped.length > 0 && `Kept, but no longer mounted: the external volumes ${dropped.join(', ')}`,
  ];
}

function warningsOf(operation: OperationRecord, { to }: Templates): string[] {
  const upgrade = upgradeOf(operation);
  if (!upgrade || !to || isBeingUndone(operation)) return [];
  const name = formatRef(identityOf(to));
  const { canaries, soakSeconds } = upgrade;
  return [
    canaries > 0
      ? `Canaries: the first ${canaries} are booted, sleepers too, and must pass their probes and run for ${soakSeconds} s.`
      : `No canary: nothing proves that a sleeper can boot on ${name} before its next wake.`,
    ...(to.golden?.errorMessage ? [`Warning: the golden build of ${name} failed, so it may not boot.`] : []),
  ];
}
