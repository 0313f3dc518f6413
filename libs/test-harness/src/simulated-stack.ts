import { create, fromJson, type JsonObject } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { admit } from '#admission';
import { SimulatedAtespace } from '#blueprint-harness';
import * as domain from '#domain';
import { present, stacks } from '#domain';
import type { Failure } from '#errors';
import * as pb from '#protocol';
import { ActorState, StackAction } from '#protocol';

const identity = { atespace: 'shop', name: 'team', uid: 'team' };
const mandate = create(pb.MandateSchema, { principal: 'user:ann' });
const mostEvaluations = 2000;

export const lineOfStep = ({ action, part, name }: domain.Step) =>
  `${StackAction[action].toLowerCase()} ${part.kind.name} ${name}`;

/** The stack shop/team with its real deciders and planner, over resources that are only records, and its own clock. */
export class SimulatedStack extends SimulatedAtespace {
  record!: pb.StackRecord;
  /** The stacks that it would have to wait for. */
  unready: string[] = [];
  /** Says which steps do not succeed. One that is `ignored` seems to. */
  sabotage: (step: domain.Step) => { failure?: Failure; halt?: Failure } | 'ignored' | undefined = () =>
    undefined;

  /** The members that had to boot when they were replaced. */
  readonly provers: string[] = [];

  constructor() {
    super(identity.atespace);
  }

  get status() {
    return { ...present(this.record.status), phase: pb.StackPhase[present(this.record.status).phase] };
  }

  /** Its uid is its name. It is made at first use, with its golden snapshot. */
  template(name: string) {
    const metadata = { ...identity, name, uid: name };
    const golden = { goldenTag: { name } };
    if (!this.templates.has(name))
      this.templates.set(name, create(pb.TemplateRecordSchema, { metadata, spec: {}, golden }));
    return present(this.templates.get(name));
  }

  /** Gives whether that made a revision. */
  apply(document: JsonObject) {
    const request = {
      stack: { metadata: { atespace: identity.atespace, name: identity.name }, ...document },
    };
    const { stack } = admit(pb.ApplyStackRequestSchema, fromJson(pb.ApplyStackRequestSchema, request));
    const spec = domain.specOfStack(present(stack));
    const pins = spec.roles.map(({ name, template }) => [
      name,
      domain.identityOf(this.template(template)).uid,
    ]);
    return this.revise({ spec, templateUids: Object.fromEntries(pins), cause: 'apply' });
  }

  revise(proposal: domain.Proposal) {
    const command = { proposal, mandate, time: timestampFromMs(this.nowMs) };
    if (this.record) return this.commit(stacks.revise(this.record, command));
    this.commit(stacks.reserve(undefined, identity, command));
    return this.commit(stacks.settle(this.record, undefined));
  }

  goOn() {
    this.commit(stacks.goOn(this.record, mandate));
  }

  commit(events: domain.StackEvent[]) {
    if (events.length === 0) return false;
    this.record = present(domain.fold(domain.stackKind, this.record, events, timestampFromMs(this.nowMs)));
    return true;
  }

  setMember(name: string, changes: Partial<pb.ActorRecord>) {
    this.members.set(name, { ...present(this.members.get(name)), ...changes });
  }

  crash(name: string) {
    const crash = create(pb.ActorCrashSchema, {
      message: 'It fell.',
      crashTime: timestampFromMs(this.nowMs),
    });
    this.setMember(name, { state: ActorState.CRASHED, crash });
  }

  plan() {
    return domain.planStack(domain.desiredOf(this.record), this);
  }

  /** Records the next round's intents, and gives the rest of the evaluation. */
  beginEvaluation() {
    if (!this.record.evaluating) this.commit(stacks.requestEvaluation(this.record));
    const seen = this.record;
    const round = domain.nextRound(seen, domain.desiredOf(seen), this, {
      nowMs: this.nowMs,
      unready: this.unready,
    });
    this.commit(stacks.beginSteps(this.record, seen, round));
    return () => {
      const outcome: stacks.Outcome = { taken: [] };
      for (const step of round.steps) {
        const sabotage = this.sabotage(step);
        if (!sabotage) this.take(step);
        if (typeof sabotage === 'object') Object.assign(outcome, sabotage);
        else outcome.taken.push(step);
      }
      this.nowMs = round.steps.length > 0 ? this.nowMs + 1 : (round.waitUntilMs ?? this.nowMs);
      this.commit(stacks.endEvaluation(this.record, seen, round, outcome));
      return round.steps;
    };
  }

  /** Evaluates until it rests, and gives the steps of each round that had any. */
  settle() {
    const rounds: string[][] = [];
    do {
      if (rounds.push(this.beginEvaluation()().map(lineOfStep)) > mostEvaluations)
        throw new Error('It never rests.');
    } while (this.record.evaluating);
    return rounds.filter((round) => round.length > 0);
  }

  override take(step: domain.Step) {
    const { action, name, found } = step;
    if (action === StackAction.REPLACE && domain.replacementOf(this.record, found as pb.ActorRecord)?.proves)
      this.provers.push(name);
    super.take(step, identity);
  }
}
