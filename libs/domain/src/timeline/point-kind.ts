import { create, type MessageShape } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type Identity, type Kind, present, type Ref, unexpectedEvent } from '../kind.js';
import { holdsOfContent } from './content.js';

const eventSchemas = [pb.PointReservedSchema, pb.PointFiledSchema, pb.PointDeletedSchema] as const;

export type PointEvent = MessageShape<(typeof eventSchemas)[number]>;

/** A point has a subject of its own, so that an actor's record is no larger for having many. */
export const pointKind: Kind<pb.PointRecord, PointEvent> = {
  name: 'point',
  owner: 'atespace',
  goesWithAtespace: true,
  stateSchema: pb.PointRecordSchema,
  eventSchemas,

  begin(event) {
    if (event.$typeName !== 'torpor.v1.PointReserved') throw unexpectedEvent(event);
    const { metadata, actorName, actorUid, point, content } = event;
    return create(pb.PointRecordSchema, { metadata, actorName, actorUid, point, content, pending: true });
  },

  evolve(point, event) {
    switch (event.$typeName) {
      case 'torpor.v1.PointReserved':
        throw unexpectedEvent(event);
      case 'torpor.v1.PointFiled':
        return { ...point, pending: false };
      case 'torpor.v1.PointDeleted':
        return undefined;
    }
  },

  holds: ({ content }) => holdsOfContent(present(content)),
};

export const pointRef = ({ atespace, uid }: Omit<Identity, 'name'>, id: string): Ref => ({
  atespace,
  name: `${uid}-${id}`,
});
