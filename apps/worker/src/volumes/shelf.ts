import { randomUUID } from 'node:crypto';
import { existsSync, renameSync } from 'node:fs';
import { mkdir, readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { z } from 'zod';
import { identityOf, isPortable } from '#domain';
import { removeTree, syncDirectory, syncTree } from '#file-trees';
import { Bus } from '#messaging';
import { MembershipService, type PlacedVolume } from '#protocol';
import { volumeTree } from '../storage/saved-state.js';
import { WorkerConfig } from '../worker-config.js';

/** A stay's directory is laid out as a snapshot with one durable directory is, so that it can become a cached one. */
export const dataTree = volumeTree('data');

const labelFile = 'volume.json';
const label = z.object({
  version: z.literal(1),
  volume: z.object({ atespace: z.string(), name: z.string(), uid: z.string() }),
  driver: z.string(),
  /** The event log that it was made under, if there is no other copy of it. */
  logId: z.string().optional(),
});

export type Label = z.infer<typeof label>;

/** The directories of the volumes on this disk, one for each stay. Each is there whole, or not at all. */
@Injectable()
export class Shelf implements OnModuleInit {
  constructor(
    private readonly config: WorkerConfig,
    private readonly bus: Bus,
  ) {}

  async onModuleInit(): Promise<void> {
    await mkdir(this.config.path('volumes'), { recursive: true });
  }

  directoryOf(stayId: string): string {
    return this.config.path('volumes', stayId);
  }

  dataOf(stayId: string): string {
    return join(this.directoryOf(stayId), dataTree);
  }

  has(stayId: string): boolean {
    return existsSync(this.directoryOf(stayId));
  }

  stayIds(): Promise<string[]> {
    return readdir(this.config.path('volumes'));
  }

  async labelOf(stayId: string): Promise<Label> {
    return label.parse(JSON.parse(await readFile(join(this.directoryOf(stayId), labelFile), 'utf8')));
  }

  /** As after a restore from a backup, whose log knows nothing of the volumes that were made since. */
  async isOfAnotherLog({ logId }: Label): Promise<boolean> {
    return logId !== undefined && logId !== (await this.logId());
  }

  /** Does nothing if it is there. `fill` makes the directory that it is given. */
  async add({ stayId, volume, driver }: PlacedVolume, fill: (data: string) => Promise<void>): Promise<void> {
    if (this.has(stayId)) return;
    const logId = isPortable({ driver }) ? undefined : await this.logId();
    const draft = this.scratch();
    try {
      const data = join(draft, dataTree);
      await mkdir(dirname(data), { recursive: true });
      const written: Label = { version: 1, volume: identityOf({ metadata: volume }), driver, logId };
      await writeFile(join(draft, labelFile), JSON.stringify(written));
      await fill(data);
      await syncTree(draft);
      await rename(draft, this.directoryOf(stayId));
      await syncDirectory(this.config.path('volumes'));
    } finally {
      await removeTree(draft);
    }
  }

  async remove(stayId: string): Promise<void> {
    if (this.has(stayId)) await removeTree(this.takeOut(stayId));
  }

  /** Gives where the directory lies now, which is the caller's to remove. */
  takeOut(stayId: string): string {
    const place = this.scratch();
    renameSync(this.directoryOf(stayId), place);
    return place;
  }

  private async logId(): Promise<string> {
    return (await this.bus.call(MembershipService.method.getLogId, {}, { repeatable: true })).logId;
  }

  /** In the cache's directory, which is emptied at each start. */
  private scratch(): string {
    return this.config.path('cache', `volume-${randomUUID()}`);
  }
}
