import { randomUUID } from 'node:crypto';
import { Controller } from '@nestjs/common';
import { Entitlements } from '#authentication';
import { globalRef, loginsOf, present, refOf, type UserEvent, userKind, users } from '#domain';
import { type Change, Resources } from '#event-store';
import { Handles } from '#messaging';
import * as pb from '#protocol';
import { Logins } from './logins.js';
import { UserChanges } from './user-changes.js';

const { createUser, updateUser, deleteUser, attachPolicy, detachPolicy } = pb.AccessService.method;

type Response = { user: pb.User };

@Controller()
export class UsersController {
  constructor(
    private readonly resources: Resources,
    private readonly logins: Logins,
    private readonly changes: UserChanges,
  ) {}

  @Handles(createUser)
  async create({ user }: pb.CreateUserRequest): Promise<Response> {
    const definition = await this.definitionOf(present(user));
    const identity = { ...refOf(user?.metadata), uid: randomUUID() };
    return this.finish(
      await this.resources.execute(userKind, identity, (current) =>
        users.createUser(current, identity, definition),
      ),
    );
  }

  @Handles(updateUser)
  async update({ user }: pb.UpdateUserRequest): Promise<Response> {
    const definition = await this.definitionOf(present(user));
    return this.finish(
      await this.resources.change(userKind, refOf(user?.metadata), (current) =>
        users.update(current, definition, user?.metadata),
      ),
    );
  }

  @Handles(deleteUser)
  async delete({ name, options }: pb.DeleteUserRequest): Promise<Response> {
    return this.finish(
      await this.resources.change(userKind, globalRef(name), (current) => users.deleteUser(current, options)),
    );
  }

  @Handles(attachPolicy)
  async attach({ user, attachment }: pb.AttachPolicyRequest): Promise<Response> {
    const { attachments } = await this.resources.get(userKind, globalRef(user));
    const entitlements = new Entitlements(this.resources);
    const bound = await entitlements.bindAttachment(present(attachment));
    const living = await entitlements.livingAttachments(attachments);
    const dead = attachments.filter((each) => !living.includes(each));
    return this.finish(
      await this.resources.change(userKind, globalRef(user), (current) => users.attach(current, bound, dead)),
    );
  }

  @Handles(detachPolicy)
  async detach({ user, attachment }: pb.DetachPolicyRequest): Promise<Response> {
    return this.finish(
      await this.resources.change(userKind, globalRef(user), (current) =>
        users.detach(current, present(attachment)),
      ),
    );
  }

  private async definitionOf(user: pb.User): Promise<users.Definition> {
    const entitlements = new Entitlements(this.resources);
    const attachments = await Promise.all(user.policies.map((each) => entitlements.bindAttachment(each)));
    const logins = loginsOf(user);
    await this.logins.checkAreFree(logins, refOf(user.metadata));
    return { attachments, logins };
  }

  private async finish(change: Change<pb.UserRecord, UserEvent>): Promise<Response> {
    return { user: await new Entitlements(this.resources).viewOfUser(await this.changes.finish(change)) };
  }
}
