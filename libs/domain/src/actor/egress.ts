import { create } from '@bufbuild/protobuf';
import type { Timestamp } from '@bufbuild/protobuf/wkt';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import { checkGuards, describe, type Guards, isVisible, preconditionFailed } from '../failures.js';
import { formatRef, identityOf, present, type Ref } from '../kind.js';
import type { ActorEvent } from './actor-kind.js';

// An actor's one egress policy is part of its record, and so dies with it.

const policyKind = { name: 'egress policy' };

export function egressPolicyOf(actor: pb.ActorRecord): pb.EgressPolicy {
  if (actor.egressPolicy) return actor.egressPolicy;
  const message = `The actor "${formatRef(identityOf(actor))}" has no egress policy.`;
  throw new TorporError({ code: 'NOT_FOUND', reason: 'NO_EGRESS_POLICY', message });
}

export function createEgressPolicy(
  actor: pb.ActorRecord | undefined,
  command: { ref: Ref; policy: pb.EgressPolicy; uid: string },
): ActorEvent[] {
  if (!isVisible(actor)) {
    throw preconditionFailed(
      'ACTOR_MISSING',
      `There is no actor "${formatRef(command.ref)}". Create it first.`,
    );
  }
  if (actor.egressPolicy) {
    const message = `There is an ${describe(policyKind, command.ref)} already. Update it, or delete it first.`;
    throw new TorporError({ code: 'ALREADY_EXISTS', reason: 'ALREADY_EXISTS', message });
  }
  return [create(pb.ActorEgressPolicySetSchema, { uid: command.uid, rules: command.policy.rules })];
}

export function updateEgressPolicy(actor: pb.ActorRecord, given: pb.EgressPolicy): ActorEvent[] {
  const stored = egressPolicyOf(actor);
  checkGuards(policyKind, stored, given.metadata);
  return [create(pb.ActorEgressPolicySetSchema, { uid: stored.metadata?.uid, rules: given.rules })];
}

export function deleteEgressPolicy(actor: pb.ActorRecord, guards?: Guards): ActorEvent[] {
  checkGuards(policyKind, egressPolicyOf(actor), guards);
  return [create(pb.ActorEgressPolicyRemovedSchema)];
}

export function egressPolicyAfter(
  actor: pb.ActorRecord,
  { uid, rules }: pb.ActorEgressPolicySet,
  time: Timestamp,
): pb.EgressPolicy {
  const earlier = actor.egressPolicy?.metadata;
  const metadata = {
    atespace: present(actor.metadata).atespace,
    name: 'default',
    uid,
    version: (earlier?.version ?? 0n) + 1n,
    createTime: earlier?.createTime ?? time,
    updateTime: time,
  };
  return create(pb.EgressPolicySchema, { metadata, rules });
}
