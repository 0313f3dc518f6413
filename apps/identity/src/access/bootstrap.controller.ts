import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { Controller, type OnModuleInit } from '@nestjs/common';
import { bootstrapKind, bootstrapRef, globalRef, present, userKind, users } from '#domain';
import { TorporError } from '#errors';
import { Resources } from '#event-store';
import { Handles } from '#messaging';
import { AccessService, BootstrapClosedSchema, BoundAttachmentSchema } from '#protocol';
import { readVariable } from '#service-host';
import { type Issued, UserTokens } from './user-tokens.js';

@Controller()
export class BootstrapController implements OnModuleInit {
  private readonly hasRootToken = readVariable('TORPOR_ROOT_TOKEN') !== undefined;

  constructor(
    private readonly resources: Resources,
    private readonly tokens: UserTokens,
  ) {}

  /** So that taking the root token away later does not hand the installation to the next caller. */
  async onModuleInit(): Promise<void> {
    if (this.hasRootToken) await this.close();
  }

  @Handles(AccessService.method.bootstrap)
  async bootstrap(): Promise<Issued> {
    if (this.hasRootToken || !(await this.close())) throw closed();
    const identity = { ...globalRef('admin'), uid: randomUUID() };
    const definition = { attachments: [create(BoundAttachmentSchema, { policy: 'admin' })], logins: [] };
    const { after } = await this.resources.execute(userKind, identity, (current) =>
      users.createUser(current, identity, definition),
    );
    return this.tokens.issue(present(after), 'bootstrap', 0);
  }

  /** True for one caller ever, since the append is conditional. */
  private async close(): Promise<boolean> {
    const metadata = { ...bootstrapRef, uid: randomUUID() };
    const { after } = await this.resources.execute(bootstrapKind, bootstrapRef, (current) =>
      current ? [] : [create(BootstrapClosedSchema, { metadata })],
    );
    return after?.metadata?.uid === metadata.uid;
  }
}

const closed = (): TorporError =>
  new TorporError({
    code: 'PERMISSION_DENIED',
    reason: 'BOOTSTRAP_CLOSED',
    message:
      'This Torpor has been bootstrapped, or has had a root token. If every token is lost, ' +
      'start the identity service with TORPOR_ROOT_TOKEN, and create another with that.',
  });
