import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type Kind, unexpectedEvent } from '../kind.js';

/** Leads from an OIDC subject or a certificate's URI to its user. It counts only while that user has the login. */
export const loginKind: Kind<pb.LoginRecord, pb.LoginClaimed | pb.LoginReleased> = {
  name: 'login',
  owner: 'installation',
  stateSchema: pb.LoginRecordSchema,
  eventSchemas: [pb.LoginClaimedSchema, pb.LoginReleasedSchema],

  begin(event) {
    if (event.$typeName !== 'torpor.v1.LoginClaimed') throw unexpectedEvent(event);
    const { metadata, user, userUid } = event;
    return create(pb.LoginRecordSchema, { metadata, user, userUid });
  },

  evolve(login, event) {
    if (event.$typeName === 'torpor.v1.LoginReleased') return undefined;
    return { ...login, user: event.user, userUid: event.userUid };
  },
};
