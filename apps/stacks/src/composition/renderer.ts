import { create } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { Mandates } from '#authentication';
import {
  connectionId,
  connectionName,
  type DueDetails,
  identityOf,
  isRenderingDue,
  ownedName,
  present,
  presentRevision,
  questionOf,
  refOf,
  renderAgain,
  renderingOutdated,
  type Scene,
  stackKind,
  stacks,
  stackView,
} from '#domain';
import { hasReason } from '#errors';
import { Resources } from '#event-store';
import { Bus } from '#messaging';
import * as pb from '#protocol';
import { BlueprintCalls, specOf } from './blueprint-calls.js';
import { rightsToObserve, rightsToPublish } from './rights.js';
import { digestOf, digestOfOutside } from './scenes.js';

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
    const named = stackView(stack);
    try {
      const { event, revised } = await renderAgain(scene, inputs, {
        render: () => this.calls.render(named, question),
        specOf: (rendering) => specOf(named, rendering),
        revise: (next) => this.revise(stack, next),
        publish: (details) => this.publish(scene, details),
      });
      await this.resources.changeIfPresent(stackKind, scene.desired.stack, (now) =>
        revised || stacks.hasSameOrders(now, stack) ? [event] : [],
      );
    } catch (error) {
      if (!hasReason(error, renderingOutdated)) throw error;
    }
    return true;
  }

  private async revise(stack: pb.StackRecord, spec: pb.Stack): Promise<boolean> {
    const value = {
      stack: refOf(stack.metadata),
      uid: identityOf(stack).uid,
      afterRevision: presentRevision(stack).number,
      spec,
    };
    const request = { mandate: stack.mandate, request: { case: 'rendered' as const, value } };
    return (await this.bus.call(pb.MandatedStackService.method.reviseStack, request)).changed;
  }

  private async publish(scene: Scene, details: DueDetails): Promise<void> {
    const { atespace, ...owner } = scene.desired.stack;
    const found = scene.owned.get(connectionId)?.[0];
    await this.mandates.check(present(scene.stack.mandate), rightsToPublish(scene.spec, scene.desired.stack));
    const secret = found ? identityOf(found) : { atespace, name: ownedName(owner.name, 0, connectionName) };
    await this.bus.call(pb.BlueprintWorkService.method.publishDetails, { secret, stack: owner, ...details });
  }
}
