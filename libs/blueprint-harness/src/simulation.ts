import { create, toJsonString } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { admitRendering } from '#admission';
import * as domain from '#domain';
import { type HookStep, present, Scene, type StackEvent, type Step, secretPart, stacks } from '#domain';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import type { SimulatedAtespace } from './atespace.js';
import type { Calls } from './calls.js';

const mandate = create(pb.MandateSchema, { principal: 'user:test' });

export function lineOf(step: Step): string {
  const { action, part, name, changes } = step;
  if (domain.isStartStep(step)) return `start ${name}`;
  const why = changes.length > 0 ? ` (${changes.join(', ')})` : '';
  return `${pb.StackAction[action].toLowerCase()} ${part.kind.name} ${name}${why}`;
}

/**
 * What the stacks service does between its decisions, done in memory: every decision is the domain's. Each method
 * that acts gives a line for each thing that it did.
 */
export class Simulation {
  record?: pb.StackRecord;

  constructor(
    readonly identity: domain.Identity,
    private readonly atespace: SimulatedAtespace,
    private readonly calls: Calls,
  ) {}

  get stack(): pb.StackRecord {
    if (this.record) return this.record;
    throw domain.preconditionFailed('STACK_MISSING', 'The stack does not exist. Await its apply() first.');
  }

  get connectionSecret(): string {
    return domain.ownedName(this.identity.name, 0, domain.connectionName);
  }

  commit(events: StackEvent[]): void {
    this.record = this.after(this.record, events);
  }

  async apply(named: pb.Stack, { dryRun = false } = {}): Promise<string[]> {
    const question = this.record
      ? domain.questionOf(this.sceneOf(this.record))
      : create(pb.RenderQuestionSchema);
    const { draft, plan } = this.revised(specOf(named, await this.calls.render(named, question)), 'apply');
    if (!dryRun) this.record = draft;
    return plan.steps.map(lineOf);
  }

  goOn(): void {
    this.commit(stacks.goOn(this.stack, mandate));
  }

  async evaluate(): Promise<string[]> {
    const seen = this.stack;
    const scene = this.sceneOf(seen);
    const unready = scene.spec.dependsOn.filter(
      (name) => this.atespace.stacks.get(name)?.status?.phase !== pb.StackPhase.READY,
    );
    const round = domain.composedRound(scene, { nowMs: this.atespace.nowMs, unready });
    const published = domain.isRescue(round) ? undefined : await this.renderIfDue(scene);
    if (published) {
      this.commit(stacks.endEvaluation(this.stack, seen, domain.idleRound(seen, round.roles), { taken: [] }));
      return published;
    }
    this.commit(stacks.beginSteps(seen, seen, round));
    const { lines, failed } = await this.take(scene, [...round.steps, ...round.hooks]);
    if (failed) this.commit([failed]);
    if (round.steps.length === 0) this.atespace.nowMs = Math.max(this.atespace.nowMs, round.waitUntilMs ?? 0);
    this.commit(stacks.endEvaluation(this.stack, seen, round, { taken: round.steps }));
    return lines;
  }

  /** Fails at a hook that fails, as the operation would halt. */
  async tearDown({ force = false } = {}): Promise<string[]> {
    this.commit(stacks.startDeletion(this.stack, [], { force }));
    const done: string[] = [];
    while (this.record) {
      const scene = this.sceneOf(this.record);
      const wave = domain.firstWave(domain.composedPlan(scene).steps);
      const { lines, failed } = await this.take(scene, wave);
      if (failed) throw new TorporError(domain.recordedError(present(failed.failure)));
      if (wave.length === 0) this.commit(stacks.discard());
      done.push(...lines);
    }
    return done;
  }

  sceneOf(stack: pb.StackRecord): Scene {
    const outside = domain.compositionOf(domain.presentSpec(stack)).observes.flatMap((id) => {
      const record = this.atespace.find(id);
      return record ? [[id, record] as const] : [];
    });
    return new Scene(stack, domain.desiredOf(stack), this.atespace, new Map(outside));
  }

  private after(stack: pb.StackRecord | undefined, events: StackEvent[]): pb.StackRecord | undefined {
    return domain.fold(domain.stackKind, stack, events, timestampFromMs(this.atespace.nowMs));
  }

  private revised(spec: pb.Stack, cause: string): { draft: pb.StackRecord; plan: domain.Plan } {
    const { identity, record, atespace } = this;
    const pins = spec.roles.map((role) => [
      role.name,
      atespace.templateUid(domain.templateOfRole(role, identity)),
    ]);
    const proposal = { spec, templateUids: Object.fromEntries(pins), cause };
    const command = { proposal, mandate, time: timestampFromMs(atespace.nowMs) };
    if (record) domain.checkRoomToDepart(record, spec);
    const events = record ? stacks.revise(record, command) : stacks.reserve(undefined, identity, command);
    const recorded = present(this.after(record, events));
    const draft = present(this.after(recorded, stacks.settle(recorded, undefined)));
    const plan = domain.composedPlan(this.sceneOf(draft));
    if (plan.faults[0])
      throw domain.preconditionFailed(plan.faults[0].reason, domain.describeFaults(plan.faults));
    return { draft, plan };
  }

  /** Undefined if it was not due. */
  private async renderIfDue(scene: Scene): Promise<string[] | undefined> {
    const question = domain.questionOf(scene);
    const own = toJsonString(pb.RenderQuestionSchema, question);
    const inputs = create(pb.RenderInputsSchema, { blueprint: `${this.calls.version}`, own });
    if (!domain.isRenderingDue(scene.stack, inputs, this.atespace.nowMs)) return undefined;
    const named = domain.stackView(scene.stack);
    const published: string[] = [];
    const { event } = await domain.renderAgain(scene, inputs, {
      render: () => this.calls.render(named, question),
      specOf: (rendering) => specOf(named, rendering),
      revise: (spec) => {
        this.record = this.revised(spec, domain.renderedCause).draft;
        return true;
      },
      publish: (details) => void published.push(...this.publish(details)),
    });
    this.commit([event]);
    return published;
  }

  private publish({ values, keptKeys }: domain.DueDetails): string[] {
    const { atespace, connectionSecret, identity } = this;
    const due = Object.entries(values).map(([key, text]) => [key, atespace.filledIn(text)] as const);
    const old = atespace.valuesOf(secretPart, connectionSecret);
    const kept = Object.entries(old).filter(([key]) => keptKeys.includes(key));
    const link = create(pb.StackLinkSchema, { name: identity.name, uid: identity.uid });
    atespace.putValues(secretPart, connectionSecret, Object.fromEntries([...kept, ...due]), link);
    return due.filter(([key, value]) => old[key] !== value).map(([key]) => `publish ${key}`);
  }

  private async take(scene: Scene, steps: Step[]): Promise<{ lines: string[]; failed?: pb.StackHookFailed }> {
    const lines: string[] = [];
    let failed: pb.StackHookFailed | undefined;
    for (const step of steps) {
      if (!domain.isHookStep(step)) this.atespace.take(step, this.identity);
      const failure = domain.isHookStep(step) ? await this.runHooks(scene, step) : undefined;
      failed ??= failure;
      lines.push(failure ? `${lineOf(step)} failed` : lineOf(step));
    }
    return { lines, failed };
  }

  private runHooks(scene: Scene, step: HookStep): Promise<pb.StackHookFailed | undefined> {
    return domain.takeHookStep(step, {
      record: (events) => this.commit(events),
      run: (hook) => domain.converse(scene, hook, this.calls.partiesFor(domain.stackView(scene.stack))),
    });
  }
}

function specOf(named: pb.Stack, rendering: pb.Rendering): pb.Stack {
  const fatal = domain.fatalOf(named.blueprint, rendering);
  if (fatal) throw fatal;
  return admitRendering(named, rendering);
}
