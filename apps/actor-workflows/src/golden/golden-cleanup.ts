import type { Message } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import { actorKind, describe, goldenRef, type Kind, type Ref, type ResourceRecord, tagKind } from '#domain';
import { hasCode, TorporError } from '#errors';
import { Resources } from '#event-store';
import { Bus } from '#messaging';
import { Control } from '#protocol';
import { Verbs } from '../lifecycle/verbs.js';

const attemptLimit = 12;

/** Removes what a golden build made. */
@Injectable()
export class GoldenCleanup {
  constructor(
    private readonly resources: Resources,
    private readonly verbs: Verbs,
    private readonly bus: Bus,
  ) {}

  /** The actor first: once it is gone, no tag of it can come into being. */
  async removeAll(templateUid: string): Promise<void> {
    await this.removeActor(templateUid);
    await this.remove(tagKind, goldenRef(templateUid), (tag) =>
      this.bus.call(Control.method.deleteTag, { tag }),
    );
  }

  removeActor(templateUid: string): Promise<void> {
    return this.remove(actorKind, goldenRef(templateUid), (actor) =>
      this.verbs.delete(actor, { anyState: true }),
    );
  }

  private async remove<State extends ResourceRecord, Event extends Message>(
    kind: Kind<State, Event>,
    ref: Ref,
    remove: (ref: Ref) => Promise<unknown>,
  ): Promise<void> {
    for (let attempt = 0; attempt < attemptLimit; attempt++) {
      if (!(await this.resources.find(kind, ref))) return;
      try {
        return void (await remove(ref));
      } catch (error) {
        // It is still pending, and will soon be confirmed or undone.
        if (!hasCode(error, 'NOT_FOUND')) throw error;
        await pause(backoff(attempt, 10, 1000));
      }
    }
    const message = `The ${describe(kind, ref)} is still being created. Torpor removes it in the background.`;
    throw new TorporError({ code: 'UNAVAILABLE', reason: 'OPERATION_DELAYED', message });
  }
}
