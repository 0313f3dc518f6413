import { create, equals } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { Mandates } from '#authentication';
import {
  checkSettles,
  connectionId,
  connectionName,
  cutShort,
  detailsDue,
  identityOf,
  isRenderingDue,
  ownedName,
  present,
  presentRevision,
  questionOf,
  type RenderOutcome,
  recordFailure,
  refOf,
  type Scene,
  stackKind,
  stackRendered,
  stacks,
  stackView,
} from '#domain';
import { hasCode, hasReason, TorporError } from '#errors';
import { Resources } from '#event-store';
import { Bus } from '#messaging';
import * as pb from '#protocol';
import { BlueprintCalls, specOf } from './blueprint-calls.js';
import { renderingOutdated } from './proposals.js';
import { rightsToObserve, rightsToPublish } from './rights.js';
import { digestOf, digestOfOutside } from './scenes.js';

/** The same question would get the same answer. */
const finalReasons = [
  'BLUEPRINT_FATAL',
  'BLUEPRINT_INVALID',
  'BLUEPRINT_MISSING',
  'BLUEPRINT_UNSETTLED',
  'PERMISSION_DENIED',
];

/** Asks a stack's blueprint again when anything has changed that it is told. */
@Injectable()
export class Renderer {
  constructor(
    private readonly resources: Resources,
    private readonly calls: BlueprintCalls,
    private readonly mandates: Mandates,
    private readonly bus: Bus,
  ) {}

  /** True if it did, so that the scene is out of date. Fails with PERMISSION_DENIED if it may not look. */
  async renderIfDue(scene: Scene): Promise<boolean> {
    const { stack, spec } = scene;
    const question = questionOf(scene);
    const { metadata } = (await this.calls.find(spec)) ?? {};
    const inputs = create(pb.RenderInputsSchema, {
      blueprint: metadata && `${metadata.uid}/${metadata.version}`,
      own: digestOf(question),
      outside: digestOfOutside(scene.outside),
    });
    if (!isRenderingDue(stack, inputs, Date.now())) return false;
    await this.mandates.check(present(stack.mandate), rightsToObserve(spec, identityOf(stack)));
    let rendering: pb.Rendering | undefined;
    try {
      rendering = await this.calls.render(stackView(stack), question);
      await this.follow(scene, inputs, rendering);
    } catch (error) {
      if (!(error instanceof TorporError) || hasCode(error, 'UNAVAILABLE')) throw error;
      if (hasReason(error, renderingOutdated)) return true;
      const { code, reason, message } = error as TorporError;
      const failure = recordFailure({ code, reason, message: cutShort(message) });
      await this.record(scene, inputs, { rendering, failure, retried: !finalReasons.includes(reason) });
    }
    return true;
  }

  private async follow(scene: Scene, inputs: pb.RenderInputs, rendering: pb.Rendering): Promise<void> {
    const { stack } = scene;
    const spec = specOf(stackView(stack), rendering);
    if (!equals(pb.StackSchema, spec, scene.spec) && (await this.revise(scene, inputs, spec))) {
      // Without `own`, the next evaluation asks again, and finds the details due that the new revision has.
      const rendered = stackRendered(scene, { ...inputs, own: '' }, { rendering });
      await this.resources.changeIfPresent(stackKind, scene.desired.stack, () => [rendered]);
      return;
    }
    await this.publish(scene, rendering.details);
    await this.record(scene, inputs, { rendering });
  }

  private async revise({ stack }: Scene, inputs: pb.RenderInputs, spec: pb.Stack): Promise<boolean> {
    checkSettles(stack, inputs);
    const value = {
      stack: refOf(stack.metadata),
      uid: identityOf(stack).uid,
      afterRevision: presentRevision(stack).number,
      spec,
    };
    const request = { mandate: stack.mandate, request: { case: 'rendered' as const, value } };
    return (await this.bus.call(pb.MandatedStackService.method.reviseStack, request)).changed;
  }

  private async publish(scene: Scene, details: pb.ConnectionDetail[]): Promise<void> {
    const { atespace, ...owner } = scene.desired.stack;
    const due = detailsDue(scene, details);
    const found = scene.owned.get(connectionId)?.[0];
    // A fault, such as another's secret with that name, is about to halt it.
    if (Object.keys(due.values).length === 0 || scene.plan.faults.length > 0) return;
    await this.mandates.check(present(scene.stack.mandate), rightsToPublish(scene.spec, scene.desired.stack));
    const secret = found ? identityOf(found) : { atespace, name: ownedName(owner.name, 0, connectionName) };
    await this.bus.call(pb.BlueprintWorkService.method.publishDetails, { secret, stack: owner, ...due });
  }

  private async record(scene: Scene, inputs: pb.RenderInputs, outcome: RenderOutcome): Promise<void> {
    await this.resources.changeIfPresent(stackKind, scene.desired.stack, (now) =>
      stacks.hasSameOrders(now, scene.stack) ? [stackRendered(scene, inputs, outcome)] : [],
    );
  }
}
