import { Injectable } from '@nestjs/common';
import pLimit, { type Limit } from 'p-limit';
import { SingleFlight } from '#concurrency';
import { cannotMount, type DriverName, isDriverName, present } from '#domain';
import { messageOf, TorporError } from '#errors';
import { Background } from '#messaging';
import type { PlacedVolume, SaveVolumeRequest } from '#protocol';
import type { Instance } from '../instances/instance.js';
import { Instances } from '../instances/instances.js';
import { DiskSpace } from '../storage/disk-space.js';
import { checkCanMount, measureVolume } from './capacity.js';
import type { Saved, VolumeDriver } from './driver.js';
import { LocalDriver } from './local-driver.js';
import { StoreDriver } from './store-driver.js';

type Turns = { inTurn: Limit; users: number; saves: AbortController };

/** Hands each call about a volume to its driver, one at a time, and lets no two sandboxes have one directory. */
@Injectable()
export class Volumes {
  private readonly drivers: Record<DriverName, VolumeDriver>;
  private readonly turns = new Map<string, Turns>();
  private readonly saves = new SingleFlight<Saved>();
  /** Those of starts that have yet to mount them too. */
  private readonly wanted = new WeakMap<Instance, string[]>();

  /** Told of a directory that may soon be needless, or left unsaved. */
  onUse = (_stayId: string): void => {};

  constructor(
    local: LocalDriver,
    store: StoreDriver,
    private readonly instances: Instances,
    private readonly disk: DiskSpace,
    private readonly background: Background,
  ) {
    this.drivers = { local, store };
  }

  async provision(volume: PlacedVolume): Promise<void> {
    const driver = this.driverOf(volume);
    await this.inTurn(volume.stayId, () => driver.provision(volume, this.background.signal)).catch(
      async (error: unknown) => Promise.reject(await this.disk.explain(error)),
    );
    this.onUse(volume.stayId);
  }

  async mountAll(instance: Instance, placed: PlacedVolume[]): Promise<void> {
    for (const volume of placed) {
      if ((this.userOf(volume.stayId) ?? instance) === instance) continue;
      const message = `its volume "${volume.volume?.name}" is still mounted by an earlier sandbox.`;
      throw new TorporError({ code: 'UNAVAILABLE', reason: 'VOLUME_BUSY', message });
    }
    this.wanted.set(
      instance,
      placed.map(({ stayId }) => stayId),
    );
    instance.volumes = [];
    for (const volume of placed) {
      const { stayId, mount, driver, capacityBytes } = volume;
      this.stopSaves(stayId);
      const directory = await this.inTurn(stayId, () => this.driverOf(volume).mount(volume, instance.signal));
      this.onUse(stayId);
      const mounted = { name: present(volume.volume).name, mount, stayId, driver, directory, capacityBytes };
      const initial = await measureVolume(mounted, instance.signal);
      checkCanMount(mounted, initial);
      instance.volumes.push({ ...mounted, initial });
    }
  }

  /** For an actor that stands still. It is about to run on if there is a checkpoint. */
  async flushAll({ volumes, signal }: Instance, checkpointId = ''): Promise<void> {
    for (const volume of volumes) {
      this.stopSaves(volume.stayId);
      await this.inTurn(volume.stayId, () =>
        this.driverOf(volume).flush(volume.stayId, checkpointId, signal),
      );
    }
  }

  save(request: SaveVolumeRequest): Promise<Saved> {
    const volume = present(request.volume);
    const write = (signal: AbortSignal): Promise<Saved> => {
      const driver = this.driverOf(volume);
      if (!driver.save) throw new Error(`the driver "${volume.driver}" saves nothing.`);
      if (!request.checkpointId && this.userOf(volume.stayId))
        throw new Error('a sandbox still has it mounted.');
      return driver.save(request, signal);
    };
    return this.saves.run(request.snapshotId, () =>
      this.inTurn(volume.stayId, write)
        .finally(() => this.onUse(volume.stayId))
        .catch((cause: unknown) => {
          const message = `The volume "${volume.volume?.name}" could not be stored: ${messageOf(cause)}`;
          throw new TorporError({ code: 'UNAVAILABLE', reason: 'UPLOAD_FAILED', message, cause });
        }),
    );
  }

  async release(stayId: string, label: { driver: string }): Promise<void> {
    // So that no upload writes to the store after the collector has looked.
    this.stopSaves(stayId);
    await this.inTurn(stayId, () => this.driverOf(label).release(stayId));
  }

  userOf(stayId: string): Instance | undefined {
    const uses = (instance: Instance): boolean =>
      (this.wanted.get(instance) ?? instance.volumes.map((volume) => volume.stayId)).includes(stayId);
    return this.instances.all().find(uses);
  }

  /** Whatever comes to change a directory makes the saves of it pointless. */
  private stopSaves(stayId: string): void {
    const turns = this.turns.get(stayId);
    if (!turns) return;
    turns.saves.abort(new Error('it is being used again.'));
    turns.saves = new AbortController();
  }

  private async inTurn<Result>(
    stayId: string,
    work: (savesEnd: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    const turns = this.turns.get(stayId) ?? { inTurn: pLimit(1), users: 0, saves: new AbortController() };
    this.turns.set(stayId, turns);
    turns.users++;
    try {
      return await turns.inTurn(work, turns.saves.signal);
    } finally {
      if (--turns.users === 0) this.turns.delete(stayId);
    }
  }

  private driverOf({ driver }: { driver: string }): VolumeDriver {
    if (isDriverName(driver)) return this.drivers[driver];
    throw cannotMount(`its worker has no volume driver "${driver}". Upgrade that worker.`);
  }
}
