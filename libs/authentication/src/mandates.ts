import { create } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import type { Permission } from '#access';
import { globalRef, userKind } from '#domain';
import { Resources } from '#event-store';
import { AuthenticateResponseSchema, type Mandate } from '#protocol';
import { Access } from './access.js';
import { Entitlements } from './entitlements.js';

@Injectable()
export class Mandates {
  constructor(private readonly resources: Resources) {}

  /** Fails with PERMISSION_DENIED if its user lacks one of its rights or of those others, or is gone. */
  async check({ principal, user, userUid, rights }: Mandate, others: Permission[] = []): Promise<void> {
    if (!user) return;
    const record = await this.resources.find(userKind, { ...globalRef(user), uid: userUid });
    const grants = await new Entitlements(this.resources).grantsOf(record?.attachments ?? []);
    const caller = {
      ...create(AuthenticateResponseSchema, { principal, grants }),
      askedAt: performance.now(),
    };
    await new Access(caller, this.resources).require(...(rights as Permission[]), ...others);
  }
}
