import { Controller, type OnApplicationBootstrap } from '@nestjs/common';
import { SingleFlight } from '#concurrency';
import { actorKind, identityOf, isPortable, volumeKind, volumes } from '#domain';
import { messageOf } from '#errors';
import { Reactions, Resources } from '#event-store';
import { Bus, callingWorker, Handles, type Reply, workerAddress } from '#messaging';
import * as pb from '#protocol';
import { loggerFor } from '#telemetry';
import { WorkerLosses } from '../lifecycle/worker-losses.js';
import { Stays, stopped } from './stays.js';

const log = loggerFor('actor-workflows');
const { checkStays } = pb.VolumeStayService.method;
const mostStaysInACall = 256;

/** Keeps the directories on workers' disks in step with the log. */
@Controller()
export class StaysController implements OnApplicationBootstrap {
  private readonly rescues = new SingleFlight<void>();

  constructor(
    private readonly resources: Resources,
    private readonly reactions: Reactions,
    private readonly stays: Stays,
    private readonly losses: WorkerLosses,
    private readonly bus: Bus,
  ) {}

  /** A worker that is away asks about all its directories when it is back. */
  onApplicationBootstrap(): void {
    this.reactions.add({
      name: 'remove-deleted-volumes',
      kind: volumeKind,
      when: ({ state }) => !state,
      run: async ({ events: [event] }) => {
        const stay = event?.$typeName === 'torpor.v1.VolumeDeleted' ? event.stay : undefined;
        if (!stay || !(await this.losses.hasAgent(stay.worker))) return;
        const to = workerAddress(stay.worker);
        await this.bus.call(pb.VolumeAgentService.method.reviewStay, { stayId: stay.id }, { to });
      },
    });
  }

  @Handles(checkStays)
  async check({ stays }: pb.CheckStaysRequest): Promise<Reply<typeof checkStays>> {
    const asked = Object.entries(stays).slice(0, mostStaysInACall);
    const ended = await Promise.all(
      asked.map(async ([id, metadata]) => {
        const volume = await this.resources.find(volumeKind, identityOf({ metadata }));
        if (volume?.stay?.id !== id || volume.stay.worker !== callingWorker()) return [id];
        if (isPortable(volume)) void this.rescues.run(id, () => this.rescue(volume));
        return [];
      }),
    );
    return { ended: ended.flat() };
  }

  /** Saves what a crash or a revert has left on a worker. That asks again for as long as it has the directory. */
  private async rescue(volume: pb.VolumeRecord): Promise<void> {
    try {
      const claimant = identityOf({ metadata: volume.claim?.actor });
      const actor = await this.resources.find(actorKind, claimant);
      if (!actor || volumes.mayRebind(actor))
        await this.stays.save(identityOf(volume), stopped(claimant.uid, actor));
    } catch (err) {
      log.warn({ err }, `The ${volumes.describeVolume(volume)} could not be saved yet: ${messageOf(err)}`);
    }
  }
}
