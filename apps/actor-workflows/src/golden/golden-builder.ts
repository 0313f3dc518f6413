import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { timestampFromMs, timestampMs } from '@bufbuild/protobuf/wkt';
import { Injectable } from '@nestjs/common';
import { pause } from '#concurrency';
import {
  actorKind,
  atespaceKind,
  atespaces,
  type Build,
  type BuildStep,
  finishBuild,
  globalRef,
  goldenAtespace,
  goldenRef,
  type Identity,
  identityOf,
  isBuildOver,
  needsWarmUp,
  nextBuildStep,
  present,
  refOf,
  scheduleGolden,
  tagKind,
  templateKind,
} from '#domain';
import { hasReason } from '#errors';
import { Resources } from '#event-store';
import { Background, Bus, systemPrincipal, withCallContext } from '#messaging';
import { ActorSchema, Control, TagScope } from '#protocol';
import { readVariable } from '#service-host';
import { ActorCreation } from '../actor-creation.js';
import { Verbs } from '../lifecycle/verbs.js';
import { GoldenCleanup } from './golden-cleanup.js';

const waitMs = 200;

/** Takes one template's golden build from wherever it stands to its end. */
@Injectable()
export class GoldenBuilder {
  private readonly warmUpMs = readVariable('TORPOR_GOLDEN_WARMUP_SECONDS') * 1000;

  constructor(
    private readonly resources: Resources,
    private readonly creation: ActorCreation,
    private readonly verbs: Verbs,
    private readonly cleanup: GoldenCleanup,
    private readonly bus: Bus,
    private readonly background: Background,
  ) {}

  /** Throws at an obstacle that may pass, such as a lack of room. */
  build(template: Identity): Promise<void> {
    return withCallContext({ principal: systemPrincipal }, async () => {
      for (let build = await this.observe(template); build; build = await this.observe(template)) {
        this.background.signal.throwIfAborted();
        await this.take(nextBuildStep(build), build).catch((error: unknown) => this.judge(error, template));
      }
    });
  }

  private async observe(identity: Identity): Promise<Build | undefined> {
    const [template, actor, tag] = await Promise.all([
      this.resources.find(templateKind, identity),
      this.resources.find(actorKind, goldenRef(identity.uid)),
      this.resources.find(tagKind, goldenRef(identity.uid)),
    ]);
    if (!template || isBuildOver(template)) return undefined;
    const takeAt = template.golden?.takeGoldenSnapshotAt;
    return { template, actor, tag, warmedUp: takeAt !== undefined && timestampMs(takeAt) <= Date.now() };
  }

  private async take(step: BuildStep, { template, actor }: Build): Promise<unknown> {
    const identity = identityOf(template);
    const golden = goldenRef(identity.uid);
    switch (step.do) {
      case 'create':
        await this.ensureAtespace();
        return this.creation.create(
          create(ActorSchema, { metadata: golden, actorTemplate: refOf(identity) }),
        );
      case 'resume':
      case 'suspend':
      case 'revert':
        return this.verbs[step.do](golden);
      case 'schedule': {
        const takeAt = timestampFromMs(Date.now() + (needsWarmUp(template) ? Math.round(this.warmUpMs) : 0));
        const command = { takeAt, epoch: present(actor).epoch };
        return this.resources.changeIfPresent(templateKind, identity, (current) =>
          scheduleGolden(current, command),
        );
      }
      case 'wait':
        return pause(waitMs, this.background.signal);
      case 'tag':
        return this.bus.call(Control.method.createTag, {
          tag: { metadata: golden, sourceActor: golden, scope: TagScope.PUBLISHED },
        });
      case 'succeed':
        await this.cleanup.removeActor(identity.uid);
        return this.finish(identity);
      case 'fail':
        return this.finish(identity, step.why);
    }
  }

  private async judge(error: unknown, template: Identity): Promise<unknown> {
    // The next look at the stored state shows what happened: a crash, another replica's step, a deletion.
    if (hasReason(error, 'ACTOR_CRASHED', 'ALREADY_EXISTS', 'NOT_FOUND', 'TEMPLATE_MISSING', 'INTERRUPTED')) {
      return pause(waitMs, this.background.signal);
    }
    if (hasReason(error, 'STORAGE_CLASS_MISSING', 'CAPACITY_OUT_OF_RANGE'))
      return this.finish(template, `GoldenActorInvalid: ${error.message}`);
    if (hasReason(error, 'CAPTURE_FAILED'))
      return this.finish(template, `GoldenCaptureFailed: ${error.message}`);
    throw error;
  }

  private finish(template: Identity, failure?: string): Promise<unknown> {
    return this.resources.changeIfPresent(templateKind, template, (current) => finishBuild(current, failure));
  }

  private ensureAtespace(): Promise<unknown> {
    const identity = { ...globalRef(goldenAtespace), uid: randomUUID() };
    return this.resources.execute(atespaceKind, identity, (current) =>
      current ? [] : atespaces.createAtespace(current, identity),
    );
  }
}
