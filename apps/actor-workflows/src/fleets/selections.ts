import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import {
  filterOf,
  goldenAtespace,
  identityOf,
  Planner,
  type Ref,
  refOf,
  type Templates,
  templateKind,
  upgradeOf,
} from '#domain';
import { TorporError } from '#errors';
import { Resources } from '#event-store';
import { Catalog, type Selection } from '#projections';
import type { ActorRecord, OperationPlan, OperationRecord } from '#protocol';

const pageSize = 250;
const dryRunLimit = 100_000;
const waitingDryRunLimit = 32;

const selectionOf = (operation: OperationRecord): Selection => ({
  atespace: identityOf(operation).atespace,
  matching: { atespace: { $ne: goldenAtespace } },
});

/** Finds what an operation works on. */
@Injectable()
export class Selections {
  private readonly dryRuns = pLimit(2);

  constructor(
    private readonly catalog: Catalog,
    private readonly resources: Resources,
  ) {}

  async count(operation: OperationRecord): Promise<number> {
    return (await this.catalog.countActors(filterOf(operation), selectionOf(operation))).total;
  }

  /** Some of the actors that match and come after this one. None means that there are no more. */
  async following(operation: OperationRecord, after: Ref | undefined): Promise<ActorRecord[]> {
    const query = { ...selectionOf(operation), after, limit: pageSize };
    return (await this.catalog.searchActors(filterOf(operation), query)).records;
  }

  async templatesOf(operation: Pick<OperationRecord, 'spec'>): Promise<Templates> {
    const upgrade = upgradeOf(operation);
    if (!upgrade) return {};
    const [from, to] = await Promise.all(
      [upgrade.from, upgrade.to].map((ref) => this.resources.find(templateKind, refOf(ref))),
    );
    return { from, to };
  }

  /** It decodes every record that matches, which must not crowd out this process's wakes. */
  plan(operation: OperationRecord): Promise<OperationPlan> {
    if (this.dryRuns.pendingCount < waitingDryRunLimit) return this.dryRuns(() => this.workOut(operation));
    const message = 'Too many dry runs are under way. Try again.';
    throw new TorporError({ code: 'RESOURCE_EXHAUSTED', reason: 'TOO_MANY_DRY_RUNS', message });
  }

  private async workOut(operation: OperationRecord): Promise<OperationPlan> {
    const planner = new Planner(operation, await this.templatesOf(operation));
    for (let seen = 0, after: Ref | undefined; seen < dryRunLimit; ) {
      const actors = await this.following(operation, after);
      if (actors.length === 0) break;
      for (const actor of actors) planner.consider(actor);
      seen += actors.length;
      after = actors.at(-1)?.metadata;
    }
    return planner.plan(await this.count(operation));
  }
}
