import { create, equals, type MessageShape } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type Kind, present, unexpectedEvent } from '../kind.js';

const eventSchemas = [
  pb.UserCreatedSchema,
  pb.UserPolicyAttachedSchema,
  pb.UserPolicyDetachedSchema,
  pb.UserLoginAddedSchema,
  pb.UserLoginRemovedSchema,
  pb.UserTokenAddedSchema,
  pb.UserTokenRemovedSchema,
  pb.UserDeletedSchema,
] as const;

export type UserEvent = MessageShape<(typeof eventSchemas)[number]>;

export const isSameAttachment = (a: pb.BoundAttachment, b: pb.BoundAttachment): boolean =>
  equals(pb.BoundAttachmentSchema, a, b);

export const isSameLogin = (a: pb.Login, b: pb.Login): boolean => equals(pb.LoginSchema, a, b);

export const hasLogin = (user: pb.UserRecord | undefined, login: pb.Login): boolean =>
  user?.logins.some((own) => isSameLogin(own, login)) ?? false;

export const hasToken = (user: pb.UserRecord | undefined, name: string): boolean =>
  user?.tokens.some((own) => own.name === name) ?? false;

export const userKind: Kind<pb.UserRecord, UserEvent> = {
  name: 'user',
  owner: 'installation',
  stateSchema: pb.UserRecordSchema,
  eventSchemas,

  begin(event) {
    if (event.$typeName !== 'torpor.v1.UserCreated') throw unexpectedEvent(event);
    return create(pb.UserRecordSchema, { metadata: event.metadata });
  },

  evolve(user, event) {
    switch (event.$typeName) {
      case 'torpor.v1.UserCreated':
        throw unexpectedEvent(event);
      case 'torpor.v1.UserPolicyAttached':
        return { ...user, attachments: [...user.attachments, present(event.attachment)] };
      case 'torpor.v1.UserPolicyDetached': {
        const attachments = user.attachments.filter(
          (own) => !isSameAttachment(own, present(event.attachment)),
        );
        return { ...user, attachments };
      }
      case 'torpor.v1.UserLoginAdded':
        return { ...user, logins: [...user.logins, present(event.login)] };
      case 'torpor.v1.UserLoginRemoved':
        return { ...user, logins: user.logins.filter((own) => !isSameLogin(own, present(event.login))) };
      case 'torpor.v1.UserTokenAdded': {
        const held = create(pb.HeldTokenSchema, { name: event.token, expireTime: event.expireTime });
        return { ...user, tokens: [...user.tokens, held] };
      }
      case 'torpor.v1.UserTokenRemoved':
        return { ...user, tokens: user.tokens.filter(({ name }) => name !== event.token) };
      case 'torpor.v1.UserDeleted':
        return undefined;
    }
  },
};

export const loginsOf = ({ oidcIdentities, certificateUris }: pb.User): pb.Login[] => [
  ...oidcIdentities.map(({ issuer, subject }) => create(pb.LoginSchema, { issuer, subject })),
  ...certificateUris.map((subject) => create(pb.LoginSchema, { subject })),
];

/** `living` are those of its attachments whose policy and atespace still exist. */
export const userView = ({ metadata, logins }: pb.UserRecord, living: pb.BoundAttachment[]): pb.User =>
  create(pb.UserSchema, {
    metadata,
    policies: living.map(({ policy, atespace }) => ({ policy, atespace })),
    oidcIdentities: logins.filter(({ issuer }) => issuer).map(({ issuer, subject }) => ({ issuer, subject })),
    certificateUris: logins.filter(({ issuer }) => !issuer).map(({ subject }) => subject),
  });
