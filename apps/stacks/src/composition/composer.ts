import { Injectable } from '@nestjs/common';
import {
  composedRound,
  type Desired,
  hooksOfRound,
  idleRound,
  isHookStep,
  isRescue,
  type Moment,
  type Observed,
  present,
  presentSpec,
  type Round,
  recordedError,
  type Step,
  stackKind,
  stacks,
} from '#domain';
import { hasCode } from '#errors';
import { Resources } from '#event-store';
import * as pb from '#protocol';
import type { Taken } from '../operators/registry.js';
import { HookRunner } from './hook-runner.js';
import { Renderer } from './renderer.js';
import { Scenes } from './scenes.js';

/** The part that a stack's blueprint has in its evaluations and its deletion. */
@Injectable()
export class Composer {
  constructor(
    private readonly resources: Resources,
    private readonly scenes: Scenes,
    private readonly renderer: Renderer,
    private readonly hooks: HookRunner,
  ) {}

  /**
   * Undefined if it names no blueprint. A rendering and hooks are done here, and their events call for the next
   * evaluation, so the round then has nothing left to do.
   */
  async roundOf(
    stack: pb.StackRecord,
    desired: Desired,
    observed: Observed,
    circumstances: Moment,
  ): Promise<Round | undefined> {
    if (!presentSpec(stack).blueprint) return undefined;
    const scene = await this.scenes.of(stack, desired, observed);
    const round = composedRound(scene, circumstances);
    if (isRescue(round)) return round;
    const { phase } = present(stack.status);
    const unchanged = idleRound(stack, round.roles);
    try {
      if (await this.renderer.renderIfDue(scene)) return unchanged;
    } catch (error) {
      if (!hasCode(error, 'PERMISSION_DENIED')) throw error;
      return phase === pb.StackPhase.HALTED ? round : { ...unchanged, halt: error };
    }
    if (round.hooks.length === 0) return round;
    // Hooks take a while, and meanwhile the status must not say READY.
    if (phase !== round.phase) return { ...round, waitUntilMs: circumstances.nowMs };
    const { failed } = await this.hooks.take(scene, round.hooks, present(stack.mandate));
    if (failed)
      await this.resources.changeIfPresent(stackKind, desired.stack, (now) =>
        stacks.hasSameOrders(now, stack) ? [failed] : [],
      );
    return round;
  }

  /** Takes a wave of a stack's deletion, if it is one of hooks. */
  async takeHooks(wave: Step[], stack: pb.StackRecord, mandate: pb.Mandate): Promise<Taken | undefined> {
    const steps = wave.filter(isHookStep).slice(0, hooksOfRound);
    if (steps.length === 0) return undefined;
    const { taken, failed } = await this.hooks.take(await this.scenes.of(stack), steps, mandate);
    if (!failed?.failure) return { taken, failures: [] };
    const message = `${failed.failure.message} Delete it again, or with --force to run no hooks.`;
    return { taken, failures: [recordedError({ ...failed.failure, message })] };
  }
}
