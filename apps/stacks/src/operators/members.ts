import { create } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import type { Permission } from '#access';
import { needsOfContent, needsToInject } from '#authentication';
import {
  type Identity,
  identityOf,
  type Member,
  memberPart,
  present,
  presentRevision,
  presentSpec,
  type Ref,
  replacementOf,
  type Wanted,
} from '#domain';
import { TorporError } from '#errors';
import { Background, Bus } from '#messaging';
import { actorListing } from '#projections';
import * as pb from '#protocol';
import { Inventory } from './inventory.js';
import { type Operator, placeOf, rightTo, type Sync } from './operator.js';

const { createMember, configureMember, replaceMember, recoverMember } = pb.StackPartService.method;

type Change = Required<Sync<Member, pb.ActorRecord>>;

/** The member is back on its old template, and to try again would only interrupt it again. */
export const replacementFailed = 'REPLACEMENT_FAILED';

/** Actors, with their settings, egress policies and labels. */
@Injectable()
export class MemberOperator implements Operator<Member, pb.ActorRecord> {
  readonly part = memberPart;
  readonly resource = 'actor';

  constructor(
    private readonly inventory: Inventory,
    private readonly bus: Bus,
    private readonly background: Background,
  ) {}

  list(stack: Identity, names: string[]): Promise<pb.ActorRecord[]> {
    return this.inventory.list(actorListing, stack, names);
  }

  moreRights(
    { body: { template, config }, found }: { body: Member; found?: pb.ActorRecord },
    stack: Ref,
  ): Permission[] {
    const { settings, egress } = config;
    const egressVerbs = egress
      ? (['create', 'update'] as const)
      : found?.egressPolicy
        ? (['delete'] as const)
        : [];
    return [
      ...(template.atespace === stack.atespace ? [] : [rightTo('use', 'template', template)]),
      // A member can call the others, and may be public.
      rightTo('invoke', 'actor', stack),
      ...(settings?.volumes.length ? [rightTo('use', 'volume', stack)] : []),
      ...needsOfContent(settings && { ...settings, metadata: create(pb.ResourceMetadataSchema, stack) }),
      ...egressVerbs.map((verb) => rightTo(verb, 'egress-policy', stack)),
      ...needsToInject(egress?.rules, stack),
    ];
  }

  create(wanted: Wanted<Member>, owner: pb.StackRecord): Promise<unknown> {
    const { metadata, stack } = placeOf(wanted, owner);
    return this.bus.call(createMember, { member: metadata, stack, ...wanted.body });
  }

  update(step: Change, stack: pb.StackRecord): Promise<unknown> {
    const member = identityOf(step.found);
    const options = { signal: this.background.signal };
    if (step.action === pb.StackAction.REPLACE) return this.replace(step, stack);
    return step.action === pb.StackAction.RECOVER
      ? this.bus.call(recoverMember, { member, wake: stack.status?.awake }, options)
      : this.bus.call(configureMember, { member, config: step.wanted.body.config }, options);
  }

  delete({ uid, ...actor }: Identity): Promise<unknown> {
    const request = { actor, anyState: true, options: { uid } };
    return this.bus.call(pb.Control.method.deleteActor, request, { signal: this.background.signal });
  }

  private async replace({ wanted, found }: Change, stack: pb.StackRecord): Promise<void> {
    const request = {
      ...wanted.body,
      replacement: present(replacementOf(stack, found)),
      revision: presentRevision(stack).number,
      soakSeconds: presentSpec(stack).rollout?.soakSeconds,
    };
    const { failure } = await this.bus.call(replaceMember, request, { signal: this.background.signal });
    if (failure)
      throw new TorporError({
        code: 'FAILED_PRECONDITION',
        reason: replacementFailed,
        message: failure.message,
      });
  }
}
