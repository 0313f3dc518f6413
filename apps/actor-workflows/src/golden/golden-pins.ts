import { Injectable } from '@nestjs/common';
import {
  actorKind,
  actors,
  identityOf,
  isBuildOver,
  isPinned,
  preconditionFailed,
  refOf,
  resumesOntoGolden,
  tagKind,
} from '#domain';
import { Resources } from '#event-store';
import type { ActorRecord, StoredSnapshot, TemplateRecord } from '#protocol';

/** Gets the golden snapshot for an actor that resumes onto it, but was created before it was built. */
@Injectable()
export class GoldenPins {
  constructor(private readonly resources: Resources) {}

  /** Where there will never be one, the actor boots afresh with its durable directories. */
  async ensure(actor: ActorRecord, template: TemplateRecord | undefined): Promise<void> {
    if (actor.golden || !isPinned(actor, template)) return;
    if (!resumesOntoGolden({ ...actor, templateSettings: template.settings })) return;
    if (!isBuildOver(template)) {
      throw preconditionFailed(
        'GOLDEN_NOT_READY',
        `${actors.cannot('resume', actor)}: it needs its template's golden snapshot, which is still being built. Try again.`,
      );
    }
    const tag = template.golden?.goldenTag;
    const golden = tag && (await this.resources.find(tagKind, refOf(tag)))?.snapshot;
    if (!golden) return;
    await this.pin(actor, golden);
    // A tag that is gone by now may have been collected before the actor held its data.
    if (!(await this.resources.find(tagKind, refOf(tag)))) await this.pin(actor, undefined);
  }

  private pin(actor: ActorRecord, golden: StoredSnapshot | undefined): Promise<unknown> {
    return this.resources.changeIfPresent(actorKind, identityOf(actor), (current) =>
      actors.pinGolden(current, golden),
    );
  }
}
