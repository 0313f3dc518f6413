import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type Kind, unexpectedEvent } from '../kind.js';

export const policyKind: Kind<pb.PolicyRecord, pb.PolicyCreated | pb.PolicyChanged | pb.PolicyDeleted> = {
  name: 'policy',
  owner: 'installation',
  stateSchema: pb.PolicyRecordSchema,
  eventSchemas: [pb.PolicyCreatedSchema, pb.PolicyChangedSchema, pb.PolicyDeletedSchema],

  begin(event) {
    if (event.$typeName !== 'torpor.v1.PolicyCreated') throw unexpectedEvent(event);
    const { metadata, rules, description } = event;
    return create(pb.PolicyRecordSchema, { metadata, rules, description });
  },

  evolve(policy, event) {
    switch (event.$typeName) {
      case 'torpor.v1.PolicyCreated':
        throw unexpectedEvent(event);
      case 'torpor.v1.PolicyChanged':
        return { ...policy, rules: event.rules, description: event.description };
      case 'torpor.v1.PolicyDeleted':
        return undefined;
    }
  },
};

export const ruleView = ({ resource, verbs, atespace }: pb.BoundRule): pb.PolicyRule =>
  create(pb.PolicyRuleSchema, { resource, verbs, atespace });

/** `living` are those of its rules whose atespace still exists. */
export const policyView = ({ metadata, description }: pb.PolicyRecord, living: pb.BoundRule[]): pb.Policy =>
  create(pb.PolicySchema, { metadata, description, rules: living.map(ruleView) });
