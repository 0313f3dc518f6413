import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { timestampFromMs, timestampNow } from '@bufbuild/protobuf/wkt';
import { Injectable } from '@nestjs/common';
import { hashOfToken, newToken } from '#authentication';
import {
  checkNameIsFree,
  globalRef,
  identityOf,
  present,
  tokenKind,
  tokenView,
  userKind,
  users,
} from '#domain';
import { Resources } from '#event-store';
import * as pb from '#protocol';
import { UserChanges } from './user-changes.js';

export type Issued = { token: pb.Token; secret: string };

/** A token is valid while both its record and its user say so. */
@Injectable()
export class UserTokens {
  constructor(
    private readonly resources: Resources,
    private readonly changes: UserChanges,
  ) {}

  async issue(user: pb.UserRecord, description: string, ttlSeconds: number): Promise<Issued> {
    const holder = identityOf(user);
    const { name, secret } = newToken();
    const issued = create(pb.TokenIssuedSchema, {
      metadata: { name, uid: randomUUID() },
      user: holder.name,
      userUid: holder.uid,
      description,
      expireTime: ttlSeconds > 0 ? timestampFromMs(Date.now() + ttlSeconds * 1000) : undefined,
      sha256: hashOfToken(secret),
    });
    const { after } = await this.resources.execute(tokenKind, globalRef(name), (current) => {
      checkNameIsFree(tokenKind, current);
      return [issued];
    });
    const token = present(after);
    const change = await this.resources
      .change(userKind, holder, (current) => users.addToken(current, token, timestampNow()))
      .catch(async (error: unknown) => {
        await this.changes.dropToken(name);
        throw error;
      });
    await this.changes.finish(change);
    return { token: tokenView(token), secret };
  }

  async revoke(name: string): Promise<pb.Token> {
    const token = await this.resources.get(tokenKind, globalRef(name));
    const holder = { ...globalRef(token.user), uid: token.userUid };
    await this.resources.changeIfPresent(userKind, holder, (user) => users.removeToken(user, name));
    await this.changes.dropToken(name);
    return tokenView(token);
  }
}
