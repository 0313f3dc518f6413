import { createHash, randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { isReservedUri } from '#authentication';
import {
  globalRef,
  hasLogin,
  type Identity,
  loginKind,
  preconditionFailed,
  type Ref,
  userKind,
  users,
} from '#domain';
import { TorporError } from '#errors';
import { Resources } from '#event-store';
import * as pb from '#protocol';

/** A hash, since a subject may hold any character, and a name in the log may not. */
const refOfLogin = ({ issuer, subject }: pb.Login): Ref =>
  globalRef(
    createHash('sha256')
      .update(JSON.stringify([issuer, subject]))
      .digest('hex')
      .slice(0, 48),
  );

/** Keeps each OIDC subject and certificate URI to one user. A user takes a login first, and then claims it. */
@Injectable()
export class Logins {
  constructor(private readonly resources: Resources) {}

  async userOf(login: pb.Login): Promise<pb.UserRecord | undefined> {
    return this.holderOf(await this.resources.find(loginKind, refOfLogin(login)), login);
  }

  /** A first look, so that a change that is bound to fail stores nothing. */
  async checkAreFree(logins: pb.Login[], claimant: Ref): Promise<void> {
    for (const login of logins) {
      if (!login.issuer && isReservedUri(login.subject))
        throw preconditionFailed(
          'URI_RESERVED',
          `${JSON.stringify(login.subject)} names an actor or a node agent, and neither can be a user.`,
        );
      const holder = await this.userOf(login);
      if (holder && holder.metadata?.name !== claimant.name) throw loginTaken(login);
    }
  }

  /** Makes the claim agree with the user; one who came second loses the login. Says whether the user has it. */
  async settle(login: pb.Login, user: Identity): Promise<boolean> {
    const ref = refOfLogin(login);
    const isWanted = async (): Promise<boolean> => hasLogin(await this.resources.find(userKind, user), login);
    for (let attempt = 0; attempt < 30; attempt++) {
      const claim = await this.resources.find(loginKind, ref);
      const wanted = await isWanted();
      if (wanted === (claim?.userUid === user.uid)) return wanted;
      if (wanted && (await this.holderOf(claim, login))) {
        await this.resources.changeIfPresent(userKind, user, (current) => users.removeLogin(current, login));
        continue;
      }
      const metadata = { ...ref, uid: claim?.metadata?.uid ?? randomUUID() };
      const event = wanted
        ? create(pb.LoginClaimedSchema, { metadata, user: user.name, userUid: user.uid })
        : create(pb.LoginReleasedSchema);
      await this.resources.execute(loginKind, ref, (now) => (now?.userUid === claim?.userUid ? [event] : []));
    }
    throw new TorporError({
      code: 'ABORTED',
      reason: 'TOO_MANY_WRITERS',
      message: `Too many callers are changing the login ${JSON.stringify(login.subject)} at once. Try again.`,
    });
  }

  private async holderOf(
    claim: pb.LoginRecord | undefined,
    login: pb.Login,
  ): Promise<pb.UserRecord | undefined> {
    const user =
      claim && (await this.resources.find(userKind, { ...globalRef(claim.user), uid: claim.userUid }));
    return hasLogin(user, login) ? user : undefined;
  }
}

export const loginTaken = ({ subject }: pb.Login): TorporError =>
  new TorporError({
    code: 'ALREADY_EXISTS',
    reason: 'LOGIN_TAKEN',
    message: `${JSON.stringify(subject)} is another user's. Remove it from that one first.`,
  });
