import { create } from '@bufbuild/protobuf';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import { preconditionFailed } from '../../failures.js';
import { identityOf } from '../../kind.js';
import { isOutage } from '../outages.js';
import { withFullNames } from './details.js';
import { type HookStep, hookFailed } from './hooks.js';
import type { Scene } from './scene.js';
import type { CompositionEvent } from './state.js';

/** The two that a hook's run goes between. */
export type Parties = {
  ask(question: pb.HookQuestion): Promise<pb.HookAnswer>;
  /** The secrets in its variables have their full names. */
  run(member: pb.ActorRecord, command: pb.HookCommand): Promise<pb.HookCommandResult>;
};

const mostCommands = 32;

const failed = (message: string): Error => preconditionFailed('HOOK_FAILED', message);

/** Runs a hook's commands until it is done, or else fails. It reaches the stack's members, and no other actor. */
export async function converse(
  scene: Scene,
  hook: pb.HookQuestion['hook'],
  { ask, run }: Parties,
): Promise<void> {
  const { members } = scene;
  const views = members.map((member) => scene.viewOf(member));
  for (const results: pb.HookCommandResult[] = []; ; ) {
    const { next } = await ask(
      create(pb.HookQuestionSchema, { hook, members: views, results: [...results] }),
    );
    if (next.case === 'done') return;
    if (next.case !== 'run') throw failed(next.value || 'It gave no reason.');
    if (results.length === mostCommands) throw failed(`It asks for more than ${mostCommands} commands.`);
    const command = next.value;
    const member = members.find((each) => identityOf(each).name === command.member);
    if (!member) throw failed(`${JSON.stringify(command.member.slice(0, 63))} is no member of the stack.`);
    const env = Object.entries(command.env).map(([name, text]) => [name, withFullNames(scene, text)]);
    results.push(await run(member, { ...command, env: Object.fromEntries(env) }));
  }
}

export type HookTaker = {
  record(events: CompositionEvent[]): Promise<void> | void;
  run(hook: pb.HookQuestion['hook']): Promise<void>;
};

/** Runs a step's hooks in order, and gives the event for one that fails. Each is recorded only when it has passed. */
export async function takeHookStep(
  step: HookStep,
  taker: HookTaker,
): Promise<pb.StackHookFailed | undefined> {
  for (const run of step.runs) {
    if (run.before.length > 0) await taker.record(run.before);
    try {
      if (run.hook) await taker.run(run.hook);
    } catch (error) {
      if (!(error instanceof TorporError) || isOutage(error)) throw error;
      return hookFailed(step, run, error);
    }
    await taker.record([run.passed]);
  }
  return undefined;
}
