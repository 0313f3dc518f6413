import { create, isMessage } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { globalRef, type Identity, identityOf, present, tokenKind, type UserEvent, userKind } from '#domain';
import { type Change, Reactions, Resources } from '#event-store';
import * as pb from '#protocol';
import { Logins, loginTaken } from './logins.js';

const loginsIn = (events: UserEvent[]): pb.Login[] =>
  events.flatMap((event) => ('login' in event ? [present(event.login)] : []));

const removedTokensIn = (events: UserEvent[]): string[] =>
  events.flatMap((event) => (isMessage(event, pb.UserTokenRemovedSchema) ? [event.token] : []));

/** What follows from a change of a user, for its logins' claims and its tokens' records. */
@Injectable()
export class UserChanges {
  constructor(
    private readonly resources: Resources,
    private readonly logins: Logins,
    reactions: Reactions,
  ) {
    reactions.add({
      name: 'settle-users',
      kind: userKind,
      when: ({ events }) => loginsIn(events).length + removedTokensIn(events).length > 0,
      run: ({ ref, uid, events }) => this.settle({ ...ref, uid }, events),
    });
  }

  /** Does at once what the consumer would do if this process died. Gives the user as the change left it. */
  async finish({ before, after, events }: Change<pb.UserRecord, UserEvent>): Promise<pb.UserRecord> {
    const user = present(after ?? before);
    const kept = await this.settle(identityOf(user), events);
    const added = loginsIn(events.filter((event) => isMessage(event, pb.UserLoginAddedSchema)));
    const lost = added.find((login) => !kept.includes(login));
    if (lost) throw loginTaken(lost);
    return user;
  }

  async dropToken(name: string): Promise<void> {
    await this.resources.execute(tokenKind, globalRef(name), (token) =>
      token ? [create(pb.TokenRevokedSchema)] : [],
    );
  }

  /** Gives those of the events' logins that the user has. */
  private async settle(user: Identity, events: UserEvent[]): Promise<pb.Login[]> {
    await Promise.all(removedTokensIn(events).map((name) => this.dropToken(name)));
    const logins = loginsIn(events);
    const isKept = await Promise.all(logins.map((login) => this.logins.settle(login, user)));
    return logins.filter((_, index) => isKept[index]);
  }
}
