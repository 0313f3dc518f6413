import { existsSync } from 'node:fs';
import { mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { Inject, Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { messageOf } from '#errors';
import { removeTree } from '#file-trees';
import type { SandboxDriver } from '#sandbox';
import { loggerFor } from '#telemetry';
import { Sleepers } from '../connections/sleepers.js';
import { Egress } from '../egress/egress.js';
import { instanceDirectory } from '../instances/instance.js';
import { Instances } from '../instances/instances.js';
import { Tunnels } from '../instances/tunnels.js';
import { Lease } from '../lease.js';
import { LocalEndpoint } from '../local-endpoint/local-endpoint.js';
import { theDriver } from '../starting/sandbox-builder.js';
import { Captures } from '../storage/captures.js';
import { checkpointTree, stagingTree } from '../storage/saved-state.js';
import { WorkerConfig } from '../worker-config.js';
import { Handover, type Inheritance } from './handover.js';
import { type CrashRecord, type InstanceRecord, instanceOf } from './records.js';

const log = loggerFor('worker');

/** A start that fails may be repeated in the same process, whose first attempt would still hold the pipes. */
let holdsPipes = false;

/**
 * Takes over the actors that the last process left running, before any call is served, and removes the
 * rest. An actor that was still starting has no record and has served nothing, so its start is repeated.
 */
@Injectable()
export class Adoption implements OnApplicationBootstrap {
  constructor(
    @Inject(theDriver) private readonly driver: SandboxDriver,
    private readonly handover: Handover,
    private readonly instances: Instances,
    private readonly captures: Captures,
    private readonly tunnels: Tunnels,
    private readonly egress: Egress,
    private readonly local: LocalEndpoint,
    private readonly sleepers: Sleepers,
    private readonly lease: Lease,
    private readonly config: WorkerConfig,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    if (holdsPipes)
      throw new Error('The worker failed to start after adopting its sandboxes. Start it again.');
    const inheritance = this.usableInheritance();
    if (!inheritance) {
      this.handover.endLease();
      return this.removeLeftovers();
    }
    const crashes = [...inheritance.crashes];
    this.instances.recallEndings(inheritance.endings);
    for (const record of inheritance.instances) {
      const crash = await this.takeOver(record);
      if (crash) crashes.push(crash);
    }
    await this.removeLeftovers();
    // Only now that their sandboxes are gone.
    for (const crash of crashes) void this.instances.report(crash);
    this.lease.inherit(inheritance.lease);
    log.info(`The worker has adopted ${this.instances.all().length} of its last process's sandboxes.`);
  }

  /** Routers find the lease's actors by its address. */
  private usableInheritance(): Inheritance | undefined {
    const { inheritance } = this.handover;
    if (!inheritance || inheritance.lease.address === this.tunnels.address) return inheritance;
    log.warn(`The worker no longer has the address ${inheritance.lease.address}, so no sandbox is adopted.`);
    return undefined;
  }

  private async takeOver(record: InstanceRecord): Promise<CrashRecord | undefined> {
    const { actor, epoch } = record;
    let crash: CrashRecord | undefined;
    if (!this.instances.hasEnded(actor.uid, epoch) && !this.wasCaptured(record)) {
      try {
        await this.adopt(record);
        return undefined;
      } catch (error) {
        const message = `Its worker "${this.config.name}" was restarted, and could not adopt its sandbox: ${messageOf(error)}`;
        crash = { actor, epoch, crash: { reason: 'WORKER_LOST', message } };
        this.handover.keepCrash(crash);
      }
    }
    await this.instances.terminate(actor.uid, epoch);
    this.handover.forgetInstance(record);
    return crash;
  }

  /** All that was left to do then was to destroy the sandbox. */
  private wasCaptured({ actor, epoch }: InstanceRecord): boolean {
    return (
      !existsSync(instanceDirectory(this.config, actor, epoch)) &&
      this.captures.all().some((capture) => capture.actor.uid === actor.uid && capture.epoch === epoch)
    );
  }

  private async adopt(record: InstanceRecord): Promise<void> {
    const { actor, epoch, policy } = record;
    const directory = instanceDirectory(this.config, actor, epoch);
    if (!existsSync(directory)) throw new Error(`${directory} is gone.`);
    // What a capture that was cut short had written. Its workflow asks for it again.
    for (const tree of [checkpointTree, stagingTree]) await removeTree(join(directory, tree));
    const { sandbox, frozen } = await this.driver.adopt(record.sandboxId);
    holdsPipes = true;
    const instance = Object.assign(instanceOf(record, directory), { sandbox, frozen });
    if (frozen) instance.activity.assumeIdleFor(policy.freezeAfterMs ?? 0);
    this.instances.add(instance);
    this.instances.watch(instance);
    this.sleepers.welcome(instance, '');
    this.egress.resume(instance);
    this.local.resume(instance);
  }

  private async removeLeftovers(): Promise<void> {
    await this.driver.destroyLeftovers();
    await mkdir(this.config.path('actors'), { recursive: true });
    const inUse = new Set(
      this.instances.all().flatMap(({ directory, filesDirectory }) => [directory, filesDirectory]),
    );
    for (const name of await readdir(this.config.path('actors'))) {
      const directory = this.config.path('actors', name);
      if (!inUse.has(directory)) await removeTree(directory);
    }
  }
}
