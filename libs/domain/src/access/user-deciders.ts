import { create } from '@bufbuild/protobuf';
import type { Timestamp } from '@bufbuild/protobuf/wkt';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import { checkGuards, checkNameIsFree, describe, type Guards } from '../failures.js';
import { type Identity, identityOf } from '../kind.js';
import { hasExpired } from './token-kind.js';
import { hasLogin, hasToken, isSameAttachment, isSameLogin, type UserEvent, userKind } from './user-kind.js';

export type Definition = { attachments: pb.BoundAttachment[]; logins: pb.Login[] };

const mostTokens = 100;
const mostAttachments = 100;
const nothing: Definition = { attachments: [], logins: [] };

/** Those of `items` that `others` lacks, each once. */
const beyond = <Item>(items: Item[], others: Item[], isSame: (a: Item, b: Item) => boolean): Item[] =>
  items.filter((item, index) => ![...others, ...items.slice(0, index)].some((other) => isSame(item, other)));

const differences = (from: Definition, to: Definition): UserEvent[] => [
  ...beyond(from.attachments, to.attachments, isSameAttachment).map((attachment) =>
    create(pb.UserPolicyDetachedSchema, { attachment }),
  ),
  ...beyond(to.attachments, from.attachments, isSameAttachment).map((attachment) =>
    create(pb.UserPolicyAttachedSchema, { attachment }),
  ),
  ...beyond(from.logins, to.logins, isSameLogin).map((login) => create(pb.UserLoginRemovedSchema, { login })),
  ...beyond(to.logins, from.logins, isSameLogin).map((login) => create(pb.UserLoginAddedSchema, { login })),
];

export function createUser(
  current: pb.UserRecord | undefined,
  identity: Identity,
  definition: Definition,
): UserEvent[] {
  checkNameIsFree(userKind, current);
  return [create(pb.UserCreatedSchema, { metadata: identity }), ...differences(nothing, definition)];
}

export function update(user: pb.UserRecord, definition: Definition, guards?: Guards): UserEvent[] {
  checkGuards(userKind, user, guards);
  return differences(user, definition);
}

/** `dead` are attachments whose policy or atespace is gone, which would otherwise fill the user up. */
export function attach(
  user: pb.UserRecord,
  attachment: pb.BoundAttachment,
  dead: pb.BoundAttachment[],
): UserEvent[] {
  const attachments = beyond([...user.attachments, attachment], dead, isSameAttachment);
  if (attachments.length > mostAttachments)
    throw tooMany(user, `${mostAttachments} policies attached`, 'Detach one, or join several into one.');
  return differences(user, { ...user, attachments });
}

/** Refuses what is not attached, since whoever mistypes it believes that a right has been taken away. */
export function detach(user: pb.UserRecord, { policy, atespace }: pb.Attachment): UserEvent[] {
  const attachments = user.attachments.filter((own) => own.policy !== policy || own.atespace !== atespace);
  if (attachments.length < user.attachments.length) return differences(user, { ...user, attachments });
  throw new TorporError({
    code: 'NOT_FOUND',
    reason: 'NOT_ATTACHED',
    message:
      `The policy "${policy}" is not attached to the ${describe(userKind, identityOf(user))} for ` +
      `${atespace ? `the atespace "${atespace}"` : 'all atespaces'}. "torpor get user" shows what is.`,
  });
}

export const removeLogin = (user: pb.UserRecord, login: pb.Login): UserEvent[] =>
  hasLogin(user, login) ? [create(pb.UserLoginRemovedSchema, { login })] : [];

/** Expired tokens make room. */
export function addToken(user: pb.UserRecord, token: pb.TokenRecord, now: Timestamp): UserEvent[] {
  const expired = user.tokens.filter((held) => hasExpired(held, now));
  if (user.tokens.length - expired.length >= mostTokens)
    throw tooMany(user, `${mostTokens} tokens`, 'Revoke one first.');
  return [
    ...expired.flatMap(({ name }) => removeToken(user, name)),
    create(pb.UserTokenAddedSchema, { token: identityOf(token).name, expireTime: token.expireTime }),
  ];
}

export const removeToken = (user: pb.UserRecord, token: string): UserEvent[] =>
  hasToken(user, token) ? [create(pb.UserTokenRemovedSchema, { token })] : [];

export function deleteUser(user: pb.UserRecord, guards?: Guards): UserEvent[] {
  return [
    ...update(user, nothing, guards),
    ...user.tokens.flatMap(({ name }) => removeToken(user, name)),
    create(pb.UserDeletedSchema),
  ];
}

const tooMany = (user: pb.UserRecord, what: string, remedy: string): TorporError =>
  new TorporError({
    code: 'RESOURCE_EXHAUSTED',
    reason: 'USER_FULL',
    message: `The ${describe(userKind, identityOf(user))} has ${what}, which is the limit. ${remedy}`,
  });
