import { randomUUID } from 'node:crypto';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import { hasEvent, identityOf, placedVolume, present, volumeKind, volumes } from '#domain';
import { hasReason, messageOf, TorporError } from '#errors';
import { Reactions, Resources } from '#event-store';
import { Background, Bus, workerAddress } from '#messaging';
import { VolumeAgentService, type VolumeRecord } from '#protocol';

/** Has volumes that are not portable made on their workers. */
@Injectable()
export class Provisioner implements OnApplicationBootstrap {
  constructor(
    private readonly resources: Resources,
    private readonly reactions: Reactions,
    private readonly bus: Bus,
    private readonly background: Background,
  ) {}

  onApplicationBootstrap(): void {
    this.reactions.add({
      name: 'provision-volumes',
      kind: volumeKind,
      when: ({ state, events }) =>
        state !== undefined &&
        volumes.isDue(state) &&
        hasEvent(events, 'VolumeCreated', 'VolumeProvisioningFailed', 'VolumeRetryRequested'),
      run: ({ state }) => this.attemptAfter(present(state)),
    });
  }

  /** Gives why it failed, if it did. */
  async provision(known: VolumeRecord, worker: string): Promise<TorporError | undefined> {
    const identity = identityOf(known);
    const volume = await this.resources.changeIfPresent(volumeKind, identity, (current) =>
      volumes.startProvisioning(current, { id: randomUUID(), worker }),
    );
    if (!volume || volume.provisioned) return undefined;
    const { signal } = this.background;
    const options = { to: workerAddress(worker), patienceMs: 0, signal };
    const failure = await this.bus
      .call(VolumeAgentService.method.provisionVolume, { volume: placedVolume(volume) }, options)
      .then(
        () => undefined,
        (cause: unknown) => notProvisioned(volume, worker, cause),
      );
    signal.throwIfAborted();
    await this.resources.changeIfPresent(volumeKind, identity, (current) =>
      volumes.concludeProvisioning(current, present(volume.stay).id, failure),
    );
    return failure;
  }

  private async attemptAfter(seen: VolumeRecord): Promise<void> {
    if (seen.attempts > 0) await pause(backoff(seen.attempts - 1, 1000, 30_000), this.background.signal);
    const volume = await this.resources.find(volumeKind, identityOf(seen));
    // An attempt that has failed since is followed by one of its own.
    if (volume && volumes.isDue(volume) && volume.attempts === seen.attempts)
      await this.provision(volume, present(volume.spec).worker);
  }
}

function notProvisioned(volume: VolumeRecord, worker: string, cause: unknown): TorporError {
  const why = hasReason(cause, 'SERVICE_UNAVAILABLE') ? 'it does not answer.' : messageOf(cause);
  return new TorporError({
    code: 'UNAVAILABLE',
    // Another worker may have room.
    reason: hasReason(cause, 'DISK_FULL', 'DISK_FAILED') ? cause.reason : 'PROVISIONING_FAILED',
    message: `The ${volumes.describeVolume(volume)} could not be made on the worker "${worker}": ${why}`,
    cause,
  });
}
