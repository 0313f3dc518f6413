import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { timestampNow } from '@bufbuild/protobuf/wkt';
import { Injectable } from '@nestjs/common';
import {
  type ActorEvent,
  actorKind,
  actors,
  checkMaxDisk,
  configChanges,
  fold,
  type Identity,
  identityOf,
  ownedBy,
  present,
  type Ref,
  refOf,
  relabel,
  templateKind,
  volumes,
} from '#domain';
import { Resources } from '#event-store';
import * as pb from '#protocol';
import { ActorCreation } from '../actor-creation.js';
import { bindMounts } from '../bind-mounts.js';
import { Limits } from '../lifecycle/limits.js';
import { Verbs } from '../lifecycle/verbs.js';
import { Bindings } from '../volumes/bindings.js';

const choicesIn = (settings: pb.ActorSettings | undefined): string =>
  String(settings?.volumes.map(({ name, volume }) => `${name}=${volume}`).sort() ?? []);

function decide(
  actor: pb.ActorRecord,
  config: pb.MemberConfig,
  bound: pb.ActorSettings | undefined,
): ActorEvent[] {
  const { labels, egress } = config;
  const policy = egress
    ? create(pb.ActorEgressPolicySetSchema, {
        uid: actor.egressPolicy?.metadata?.uid ?? randomUUID(),
        rules: egress.rules,
      })
    : create(pb.ActorEgressPolicyRemovedSchema);
  return [
    ...(bound ? actors.applySettings(actor, bound) : actors.removeSettings(actor)),
    ...(configChanges(config, actor).includes('egress') ? [policy] : []),
    ...relabel(actor, create(pb.LabelChangeSchema, { set: labels, replace: true })),
  ];
}

/** Gives a member its settings, egress policy and labels in one commit. */
@Injectable()
export class MemberConfigs {
  constructor(
    private readonly resources: Resources,
    private readonly creation: ActorCreation,
    private readonly verbs: Verbs,
    private readonly bindings: Bindings,
    private readonly limits: Limits,
  ) {}

  /** It is never seen without its settings and egress policy, which may be stricter than its template's. */
  async create({ member, stack, template, config: given }: pb.CreateMemberRequest): Promise<void> {
    const [ref, config] = [refOf(member), present(given)];
    await this.resources.get(templateKind, identityOf({ metadata: template }));
    // Only an actor that exists can claim a volume.
    const bound = await this.bound(ref, config.settings && { ...config.settings, volumes: [] });
    const actor = create(pb.ActorSchema, { metadata: ref, actorTemplate: refOf(template) });
    const created = await this.creation.create(actor, config.labels, (reserving) => {
      const pending = present(fold(actorKind, undefined, reserving, timestampNow()));
      return [...ownedBy(stack, reserving), ...decide(pending, config, bound)];
    });
    if (config.settings?.volumes.length) await this.apply(identityOf(created), config);
  }

  /** One that is to have other volumes is suspended for that. */
  async apply(member: Identity, config: pb.MemberConfig): Promise<void> {
    const bound = await this.bound(member, config.settings);
    const actor = await this.resources.get(actorKind, member);
    if (choicesIn(actor.settings) !== choicesIn(bound) && !volumes.mayRebind(actor))
      await this.verbs.suspend(member);
    const { before, after } = await this.resources.change(actorKind, member, (now) =>
      decide(now, config, bound),
    );
    await this.bindings.follow(before, after);
  }

  private async bound(
    member: Ref,
    given: pb.ActorSettings | undefined,
  ): Promise<pb.ActorSettings | undefined> {
    if (!given) return undefined;
    const settings = { ...given, metadata: create(pb.ResourceMetadataSchema, member) };
    checkMaxDisk(settings, this.limits.diskCeilingBytes);
    return bindMounts(this.resources, await this.bindings.resolve(settings));
  }
}
