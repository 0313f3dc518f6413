import { create } from '@bufbuild/protobuf';
import { z } from 'zod';
import { TorporError } from '#errors';
import * as pb from '#protocol/public';
import { type HookContext, type Member, replayHook, type StackName } from './hooks.js';
import { Draft, type StepContext } from './rendering.js';
import type { ResourceType } from './resource-type.js';
import { checkName, type Fields, parse, type Schema, type Values } from './schemas.js';

export type BlueprintOptions<Parameters extends Fields, Config extends Fields> = {
  /** What the user of a stack gives. */
  parameters?: Parameters;
  /** What the operator gives when registering it. */
  config?: Config;
  /** All that its steps declare, and all that stacks may still have to delete. */
  resourceTypes?: ResourceType[];
};

export type StartContext<Parameters, Config> = HookContext & { parameters: Parameters; config: Config };

/** What a server needs of a blueprint. */
export type Answerer = { name: string; answer(call: pb.BlueprintCall): Promise<pb.BlueprintAnswer> };

type Empty = Record<never, never>;

type Step = { name: string; run(context: StepContext<unknown, unknown>, earlier: object): unknown };
type StartHook = { role: string; run(context: StartContext<unknown, unknown>): Promise<void> | void };

type Definition<Parameters extends Fields, Config extends Fields> = {
  parameters: Schema<Parameters>;
  config: Schema<Config>;
  resourceTypes: ResourceType[];
  steps: Step[];
  startHooks: StartHook[];
};

type With<Earlier, Given> = [Given] extends [object] ? Omit<Earlier, keyof Given> & Given : Earlier;

const ownKinds = ['role', 'secret', 'configmap', 'volume', 'timer', 'stack', 'detail'];

const stackOf = ({ stack }: pb.BlueprintCall): StackName => ({
  atespace: stack?.atespace ?? '',
  name: stack?.name ?? '',
});

/** It never changes: `step` and `onStart` give a new one, so that one blueprint can be the base of several. */
export class Blueprint<Parameters extends Fields = Empty, Config extends Fields = Empty, Earlier = Empty> {
  constructor(
    readonly name: string,
    private readonly definition: Definition<Parameters, Config>,
  ) {}

  /** Adds a step after the others. The fields of the object that it returns, if any, go to all later steps. */
  step<Given>(
    name: string,
    run: (context: StepContext<Values<Parameters>, Values<Config>>, earlier: Earlier) => Given,
  ): Blueprint<Parameters, Config, With<Earlier, Awaited<Given>>> {
    checkName('a step', name);
    const { steps } = this.definition;
    if (steps.some((step) => step.name === name))
      throw new Error(`The blueprint "${this.name}" has a step "${name}" already.`);
    return new Blueprint(this.name, { ...this.definition, steps: [...steps, { name, run } as Step] });
  }

  /** A member of the role is healthy only once this has passed for it. If it throws, it is tried again later. */
  onStart(
    role: string,
    run: (context: StartContext<Values<Parameters>, Values<Config>>) => Promise<void> | void,
  ): Blueprint<Parameters, Config, Earlier> {
    const { startHooks } = this.definition;
    if (startHooks.some((hook) => hook.role === role))
      throw new Error(`The blueprint "${this.name}" has a start-up hook for "${role}" already.`);
    return new Blueprint(this.name, { ...this.definition, startHooks: [...startHooks, { role, run }] });
  }

  /** For a server of your own making, which must first check that the call is Torpor's. */
  async answer(call: pb.BlueprintCall): Promise<pb.BlueprintAnswer> {
    const { question } = call;
    if (question.case === 'render') {
      const value = await this.render(call, question.value);
      return create(pb.BlueprintAnswerSchema, { answer: { case: 'rendering', value } });
    }
    if (question.case === 'hook') {
      const value = await replayHook(question.value, (peers) => this.runHook(call, question.value, peers));
      return create(pb.BlueprintAnswerSchema, { answer: { case: 'hook', value } });
    }
    const message = 'The call asks nothing that this version of torpor/blueprints knows. Upgrade it.';
    throw new TorporError({ code: 'INVALID_ARGUMENT', reason: 'UNKNOWN_QUESTION', message });
  }

  private async render(call: pb.BlueprintCall, question: pb.RenderQuestion): Promise<pb.Rendering> {
    const { resourceTypes, steps, startHooks } = this.definition;
    const draft = new Draft(question, resourceTypes);
    const [config, parameters] = (['config', 'parameters'] as const).map((field) => {
      try {
        return parse<Fields>(this.definition[field], field, call[field]);
      } catch (error) {
        return void draft.fail(field, error);
      }
    });
    let earlier = {};
    for (const { name, run } of config && parameters ? steps : []) {
      try {
        const given = await run(
          { ...draft.contextOf(name), stack: stackOf(call), parameters, config },
          earlier,
        );
        if (typeof given === 'object') earlier = { ...earlier, ...given };
      } catch (error) {
        draft.fail(name, error);
        // Later steps would miss what this one was to give them.
        break;
      }
    }
    return draft.finish(startHooks.map(({ role }) => role));
  }

  private runHook(call: pb.BlueprintCall, { hook }: pb.HookQuestion, peers: Member[]): Promise<void> | void {
    const { resourceTypes, startHooks, parameters, config } = this.definition;
    const stack = stackOf(call);
    if (!hook.case) throw new Error('This version of torpor/blueprints does not know that hook. Upgrade it.');
    if (hook.case === 'start') {
      const { name, role } = hook.value;
      const member = peers.find((peer) => peer.name === name);
      if (!member) throw new Error(`${name} is not among the stack's members.`);
      const given = {
        parameters: parse(parameters, 'parameters', call.parameters),
        config: parse(config, 'config', call.config),
      };
      // If the hook has been removed since the rendering, there is nothing to pass.
      return startHooks.find((each) => each.role === role)?.run({ stack, member, peers, ...given });
    }
    const { name, role, spec = {} } = hook.value;
    const type = resourceTypes.find((each) => each.name === hook.value.type);
    if (!type)
      throw new Error(`The blueprint no longer has "${hook.value.type}" in its resourceTypes. Put it back.`);
    const candidates = peers.filter((peer) => peer.role === role);
    const member = candidates.find(({ healthy }) => healthy) ?? candidates[0];
    if (member) return type[hook.case]({ stack, member, peers, name, spec });
    // What was inside the role's members has gone with them.
    if (hook.case === 'apply') throw new Error(`The role "${role}" has no member.`);
  }
}

export function defineBlueprint<Parameters extends Fields = Empty, Config extends Fields = Empty>(
  name: string,
  { parameters, config, resourceTypes = [] }: BlueprintOptions<Parameters, Config> = {},
): Blueprint<Parameters, Config> {
  checkName('a blueprint', name);
  const kinds = [...ownKinds, ...resourceTypes.map((type) => type.name)];
  const taken = kinds.find((kind, index) => kinds.indexOf(kind) < index);
  if (taken) throw new Error(`The name "${taken}" is taken. Give that resource type another.`);
  return new Blueprint(name, {
    parameters: z.strictObject(parameters ?? ({} as Parameters)),
    config: z.strictObject(config ?? ({} as Config)),
    resourceTypes,
    steps: [],
    startHooks: [],
  });
}
