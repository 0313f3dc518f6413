import { randomUUID } from 'node:crypto';
import { Controller, type OnApplicationBootstrap } from '@nestjs/common';
import { SingleFlight } from '#concurrency';
import {
  actorKind,
  atespaceKind,
  atespaceOwnedKinds,
  atespaces,
  hasEvent,
  type Identity,
  identityOf,
  refOf,
} from '#domain';
import { Purges, Reactions, Resources } from '#event-store';
import { Bus, Handles, type Reply } from '#messaging';
import { Belongings } from '#projections';
import * as pb from '#protocol';
import { Verbs } from '../lifecycle/verbs.js';
import { WorkerMeters } from '../usage/worker-meters.js';
import { Contents } from './contents.js';
import { Grants } from './grants.js';

const { purgeAtespace } = pb.PurgeService.method;
const { countTraces, removeTraces } = pb.TraceService.method;

type Counted = { what: string; count: bigint; note?: string };

/** Every step is safe to repeat, and the intent stays unacknowledged until the last, so any replica can finish. */
@Controller()
export class PurgeController implements OnApplicationBootstrap {
  private readonly flights = new SingleFlight<string[]>();

  constructor(
    private readonly resources: Resources,
    private readonly reactions: Reactions,
    private readonly contents: Contents,
    private readonly grants: Grants,
    private readonly belongings: Belongings,
    private readonly meters: WorkerMeters,
    private readonly bus: Bus,
    purges: Purges,
    verbs: Verbs,
  ) {
    purges.join(actorKind, (actor) => verbs.delete(actor, { anyState: true }));
  }

  onApplicationBootstrap(): void {
    this.reactions.add({
      name: 'finish-atespace-purges',
      kind: atespaceKind,
      when: ({ events }) => hasEvent(events, 'AtespacePurgeStarted'),
      run: ({ ref, uid }) => this.finish({ ...ref, uid }),
    });
  }

  @Handles(purgeAtespace)
  async purge({
    atespace: name,
    dryRun,
    options: guards,
  }: pb.PurgeAtespaceRequest): Promise<Reply<typeof purgeAtespace>> {
    const atespace = await this.resources.get(atespaceKind, refOf(name));
    atespaces.checkMayBePurged(atespace, guards);
    const counts = await this.count(atespace);
    if (dryRun) return counts;
    const identity = identityOf(atespace);
    await this.resources.changeIfPresent(atespaceKind, identity, (current) =>
      atespaces.startPurge(current, { operationId: randomUUID(), guards }),
    );
    return { ...counts, delays: await this.finish(identity) };
  }

  private async count(atespace: pb.AtespaceRecord): Promise<Record<'removed' | 'kept', Counted[]>> {
    const { name, uid } = identityOf(atespace);
    const removed: Counted[] = [];
    for (const kind of atespaceOwnedKinds)
      removed.push({ what: kind.name, count: BigInt(await this.contents.count(kind, name)) });
    removed.push(
      { what: 'grant', count: BigInt(await this.grants.count(uid)) },
      { what: 'quota', count: atespace.quota ? 1n : 0n },
    );
    const traces = await this.bus.call(countTraces, { atespace: atespace.metadata });
    const borrowers = {
      what: 'borrowing-actors',
      count: BigInt(await this.belongings.borrowersOfTemplates(name)),
      note: 'Actors of other atespaces, each with its copy of one of the templates.',
    };
    return { removed: [...removed, ...traces.removed], kept: [borrowers, ...traces.kept] };
  }

  /** Gives what is delayed. */
  private finish(atespace: Identity): Promise<string[]> {
    return this.flights.run(atespace.uid, async () => {
      if (!(await this.resources.find(atespaceKind, atespace))) return [];
      await this.grants.remove(atespace.uid);
      await this.contents.remove(atespaceOwnedKinds, atespace);
      // While the log can still bear out what the workers report.
      await this.meters.collect(atespace.name);
      const { delays } = await this.bus.call(removeTraces, { atespace });
      await this.resources.changeIfPresent(atespaceKind, atespace, atespaces.finishPurge);
      return delays;
    });
  }
}
