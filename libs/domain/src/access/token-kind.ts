import { create } from '@bufbuild/protobuf';
import { type Timestamp, timestampMs } from '@bufbuild/protobuf/wkt';
import * as pb from '#protocol';
import { type Kind, unexpectedEvent } from '../kind.js';

export const tokenKind: Kind<pb.TokenRecord, pb.TokenIssued | pb.TokenRevoked> = {
  name: 'token',
  owner: 'installation',
  stateSchema: pb.TokenRecordSchema,
  eventSchemas: [pb.TokenIssuedSchema, pb.TokenRevokedSchema],

  begin(event) {
    if (event.$typeName !== 'torpor.v1.TokenIssued') throw unexpectedEvent(event);
    const { $typeName, ...issued } = event;
    return create(pb.TokenRecordSchema, issued);
  },

  evolve(_token, event) {
    if (event.$typeName !== 'torpor.v1.TokenRevoked') throw unexpectedEvent(event);
    return undefined;
  },
};

export const hasExpired = ({ expireTime }: { expireTime?: Timestamp }, now: Timestamp): boolean =>
  expireTime !== undefined && timestampMs(expireTime) <= timestampMs(now);

export const tokenView = ({ metadata, user, description, expireTime }: pb.TokenRecord): pb.Token =>
  create(pb.TokenSchema, { metadata, user, description, expireTime });
