import { Injectable } from '@nestjs/common';
import { unlessAborted } from '#concurrency';
import { bookingOf, present, recordedError } from '#domain';
import type { StartRequest } from '#protocol';
import { traced } from '#telemetry';
import { Instance, instanceDirectory, machineMs, type Verdict } from '../instances/instance.js';
import { epochEnded, Instances } from '../instances/instances.js';
import { Lease } from '../lease.js';
import { WorkerConfig } from '../worker-config.js';
import { awaitProbes } from './probes.js';
import { SandboxBuilder } from './sandbox-builder.js';
import { verdictOf } from './start-failures.js';
import { callWakeHook } from './wake-hook.js';

/** Boots or restores actors. */
@Injectable()
export class Starter {
  constructor(
    private readonly instances: Instances,
    private readonly builder: SandboxBuilder,
    private readonly lease: Lease,
    private readonly config: WorkerConfig,
  ) {}

  async start(request: StartRequest): Promise<Verdict> {
    const { atespace, name, uid } = present(request.actor);
    const actor = { atespace, name, uid };
    const { epoch } = request;
    // No wait lies between these checks and `add`, so two calls cannot both pass them.
    if (this.instances.hasEnded(uid, epoch)) return (await this.instances.endingOf(uid, epoch)) ?? epochEnded;
    let instance = this.instances.find(uid, epoch);
    if (!instance) {
      const directory = instanceDirectory(this.config, actor, epoch);
      const booking = bookingOf(request.template?.resources);
      instance = new Instance(actor, epoch, directory, booking, present(request.idle));
      instance.payer = request.payer && { name: request.payer.name, uid: request.payer.uid };
      const objection = this.objectionTo(instance, request);
      if (objection) {
        const message = `The worker "${this.config.name}" cannot take the actor: ${objection}.`;
        return this.instances.terminate(uid, epoch, {
          refusal: { code: 'UNAVAILABLE', reason: 'WORKER_REFUSED', message },
        });
      }
      if (request.volumeRefusal)
        return this.instances.terminate(uid, epoch, { refusal: recordedError(request.volumeRefusal) });
      this.instances.add(instance);
    }
    // Only a start makes an instance, so one that runs has had its verdict, however long ago.
    if (instance.phase === 'running' || instance.phase === 'capturing') return {};
    const starting = instance;
    return starting.once('start', () => this.bringUp(starting, request));
  }

  /** The scheduler's cache can be behind, so the worker has the last word. */
  private objectionTo(
    { actor, booking }: Instance,
    { leaseId, beyondQuota }: StartRequest,
  ): string | undefined {
    if (leaseId !== this.lease.id) return 'its lease has ended';
    if (beyondQuota) return 'its atespace has reached its quota "runningActors"';
    if (this.lease.ending) return 'it is stopping';
    if (this.instances.has(actor.uid)) return 'an earlier copy is still there';
    const hosted = this.instances.all();
    if (hosted.length >= this.config.slots) return 'its slots are full';
    const isShortOf = (dimension: 'cpuMillis' | 'memoryBytes'): boolean =>
      hosted.reduce((sum, other) => sum + other.booking[dimension], booking[dimension]) >
      this.config.size[dimension];
    return isShortOf('cpuMillis') || isShortOf('memoryBytes') ? 'its CPU or memory is booked' : undefined;
  }

  private async bringUp(instance: Instance, request: StartRequest): Promise<Verdict> {
    try {
      await instance.occupy(traced('build sandbox', () => this.builder.build(instance, request)));
      const sandbox = present(instance.sandbox);
      this.instances.watch(instance);
      // A program with one thread answers no probe while it serves a connection that it slept with.
      const probed = instance.connections.wereTakenUp ? [] : present(request.template).containers;
      const probes = awaitProbes(sandbox, probed, instance.signal);
      await unlessAborted(probes, instance.signal);
      if (request.memory && request.wakeHook)
        await unlessAborted(callWakeHook(instance, request.wakeHook), instance.signal);
      instance.signal.throwIfAborted();
      instance.phase = 'running';
      instance.runningSince = performance.now();
      instance.wokeAt = machineMs();
      instance.activity.begin();
      return {};
    } catch (error) {
      return this.instances.terminate(instance.actor.uid, instance.epoch, verdictOf(error));
    }
  }
}
