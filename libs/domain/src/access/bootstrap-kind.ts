import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { globalRef, type Kind, type Ref, unexpectedEvent } from '../kind.js';

/** The one resource of its kind. Once it exists, nobody can bootstrap. */
export const bootstrapRef: Ref = globalRef('closed');

export const bootstrapKind: Kind<pb.BootstrapRecord, pb.BootstrapClosed> = {
  name: 'bootstrap',
  owner: 'installation',
  stateSchema: pb.BootstrapRecordSchema,
  eventSchemas: [pb.BootstrapClosedSchema],
  begin: ({ metadata }) => create(pb.BootstrapRecordSchema, { metadata }),

  evolve(_bootstrap, event) {
    throw unexpectedEvent(event);
  },
};
