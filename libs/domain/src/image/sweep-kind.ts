import { create, type MessageShape } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { globalRef, type Kind, unexpectedEvent } from '../kind.js';

const eventSchemas = [pb.SweepStartedSchema, pb.SweepEndedSchema] as const;

export type SweepEvent = MessageShape<(typeof eventSchemas)[number]>;

export const blobSweep = globalRef('blobs');

/** Exists while blobs are being deleted. */
export const sweepKind: Kind<pb.SweepRecord, SweepEvent> = {
  name: 'sweep',
  owner: 'installation',
  stateSchema: pb.SweepRecordSchema,
  eventSchemas,

  begin(event) {
    if (event.$typeName !== 'torpor.v1.SweepStarted') throw unexpectedEvent(event);
    return create(pb.SweepRecordSchema, { metadata: event.metadata, blobs: event.blobs });
  },

  evolve(_sweep, event) {
    if (event.$typeName === 'torpor.v1.SweepStarted') throw unexpectedEvent(event);
    return undefined;
  },
};
