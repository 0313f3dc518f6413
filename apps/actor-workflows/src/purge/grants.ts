import type { MessageInitShape } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { policyKind, present, userKind } from '#domain';
import { Bus } from '#messaging';
import { Belongings } from '#projections';
import { GrantPurgeService, type RemoveGrantsRequestSchema } from '#protocol';

type Holding = { holder: MessageInitShape<typeof RemoveGrantsRequestSchema>['holder']; count: number };

/** The attachments and rules that are bound to an atespace. Users, their tokens and policies are not its own. */
@Injectable()
export class Grants {
  constructor(
    private readonly belongings: Belongings,
    private readonly bus: Bus,
  ) {}

  async count(atespaceUid: string): Promise<number> {
    let total = 0;
    for await (const { count } of this.holdings(atespaceUid)) total += count;
    return total;
  }

  async remove(atespaceUid: string): Promise<void> {
    for await (const { holder, count } of this.holdings(atespaceUid))
      if (count > 0) await this.bus.call(GrantPurgeService.method.removeGrants, { atespaceUid, holder });
  }

  private async *holdings(uid: string): AsyncGenerator<Holding> {
    const countIn = (grants: { atespaceUid: string }[]): number =>
      grants.filter(({ atespaceUid }) => atespaceUid === uid).length;
    for await (const users of this.belongings.pages(userKind, ''))
      for (const { metadata, attachments } of users)
        yield { holder: { case: 'user', value: present(metadata) }, count: countIn(attachments) };
    for await (const policies of this.belongings.pages(policyKind, ''))
      for (const { metadata, rules } of policies)
        yield { holder: { case: 'policy', value: present(metadata) }, count: countIn(rules) };
  }
}
