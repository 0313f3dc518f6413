import { create } from '@bufbuild/protobuf';
import { Controller } from '@nestjs/common';
import { identityOf, policyKind, userKind, users } from '#domain';
import { Resources } from '#event-store';
import { Handles } from '#messaging';
import { GrantPurgeService, PolicyChangedSchema, type RemoveGrantsRequest } from '#protocol';

@Controller()
export class GrantPurgeController {
  constructor(private readonly resources: Resources) {}

  @Handles(GrantPurgeService.method.removeGrants)
  async remove({ atespaceUid, holder }: RemoveGrantsRequest): Promise<void> {
    const identity = identityOf({ metadata: holder.value });
    const stays = (grant: { atespaceUid: string }): boolean => grant.atespaceUid !== atespaceUid;
    if (holder.case === 'user')
      await this.resources.changeIfPresent(userKind, identity, (user) =>
        users.update(user, { ...user, attachments: user.attachments.filter(stays) }),
      );
    else
      await this.resources.changeIfPresent(policyKind, identity, ({ rules, description }) =>
        rules.every(stays) ? [] : [create(PolicyChangedSchema, { rules: rules.filter(stays), description })],
      );
  }
}
