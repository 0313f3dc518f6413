import { Injectable } from '@nestjs/common';
import { identityOf, presentSpec, type Ref, stackKind } from '#domain';
import { Resources } from '#event-store';
import { Catalog, stackListing } from '#projections';
import { StackPhase, type StackRecord } from '#protocol';

/** What `dependsOn` ties together. */
@Injectable()
export class Dependencies {
  constructor(
    private readonly resources: Resources,
    private readonly catalog: Catalog,
  ) {}

  /** The stacks of its atespace that depend on any. */
  dependentsBeside({ atespace }: Ref): Promise<StackRecord[]> {
    return this.catalog.all(stackListing, { atespace, matching: { dependent: true } });
  }

  async unreadyFor(stack: StackRecord): Promise<string[]> {
    const { atespace } = identityOf(stack);
    const { dependsOn } = presentSpec(stack);
    const found = await Promise.all(
      dependsOn.map((name) => this.resources.find(stackKind, { atespace, name })),
    );
    return dependsOn.filter((_, index) => found[index]?.status?.phase !== StackPhase.READY);
  }
}
