import { equals } from '@bufbuild/protobuf';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import { recordFailure } from '../../failures.js';
import { type DueDetails, detailsDue } from './details.js';
import { cutShort } from './hooks.js';
import { checkSettles, stackRendered } from './rendering.js';
import type { Scene } from './scene.js';

/** The reason for which a rendering is refused if its stack has been revised since. */
export const renderingOutdated = 'RENDERING_OUTDATED';

/** The same question would get the same answer. */
const finalReasons = [
  'BLUEPRINT_FATAL',
  'BLUEPRINT_INVALID',
  'BLUEPRINT_MISSING',
  'BLUEPRINT_UNSETTLED',
  'PERMISSION_DENIED',
];

export type RenderEffects = {
  render(): Promise<pb.Rendering>;
  /** Fails for a fatal result, and for a rendering that is no valid stack. */
  specOf(rendering: pb.Rendering): pb.Stack;
  /** Gives whether that made a revision. */
  revise(spec: pb.Stack): Promise<boolean> | boolean;
  publish(details: DueDetails): Promise<void> | void;
};

/**
 * Asks a stack's blueprint again, and revises the stack if the answer differs, or else publishes its details. A refusal
 * is in the event that it gives. It fails only for an outage, and for a rendering that is outdated.
 */
export async function renderAgain(
  scene: Scene,
  inputs: pb.RenderInputs,
  effects: RenderEffects,
): Promise<{ event: pb.StackRendered; revised?: boolean }> {
  let rendering: pb.Rendering | undefined;
  try {
    rendering = await effects.render();
    const spec = effects.specOf(rendering);
    if (!equals(pb.StackSchema, spec, scene.spec)) {
      checkSettles(scene.stack, inputs);
      // Without `own`, the next evaluation asks again, and finds the details due that the new revision has.
      if (await effects.revise(spec))
        return { event: stackRendered(scene, { ...inputs, own: '' }, { rendering }), revised: true };
    }
    const due = detailsDue(scene, rendering.details);
    // A fault, such as another's secret with that name, is about to halt it.
    if (Object.keys(due.values).length > 0 && scene.plan.faults.length === 0) await effects.publish(due);
    return { event: stackRendered(scene, inputs, { rendering }) };
  } catch (error) {
    if (!(error instanceof TorporError)) throw error;
    const { code, reason, message } = error;
    if (code === 'UNAVAILABLE' || reason === renderingOutdated) throw error;
    const failure = recordFailure({ code, reason, message: cutShort(message) });
    return {
      event: stackRendered(scene, inputs, { rendering, failure, retried: !finalReasons.includes(reason) }),
    };
  }
}
