import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { Inject, Injectable } from '@nestjs/common';
import { unlessAborted } from '#concurrency';
import { imagesOf, present } from '#domain';
import { Bus } from '#messaging';
import { type ActorTemplate, type SavedState, type StartRequest, TrustService } from '#protocol';
import { ociSpecs, type SandboxDriver } from '#sandbox';
import { Images } from '../images/images.js';
import { Captures } from '../storage/captures.js';
import { Runtimes } from '../storage/runtimes.js';
import { checkpointTree, type LocalState } from '../storage/saved-state.js';
import { SnapshotCache } from '../storage/snapshot-cache.js';
import type { Instance } from './instance.js';
import { type Materials, sandboxSpecOf } from './sandbox-spec.js';
import { prepareVolume } from './volumes.js';

export const theDriver = Symbol('the sandbox driver');

type Sources = { memory: LocalState | undefined; volumes: LocalState | undefined };

/** Gathers an actor's images, volumes and saved state, and makes its sandbox of them. */
@Injectable()
export class SandboxBuilder {
  constructor(
    @Inject(theDriver) private readonly driver: SandboxDriver,
    private readonly images: Images,
    private readonly runtimes: Runtimes,
    private readonly captures: Captures,
    private readonly cache: SnapshotCache,
    private readonly bus: Bus,
  ) {}

  build(instance: Instance, request: StartRequest): Promise<void> {
    return this.withState(instance, request.memory, (memory) =>
      this.withState(instance, request.volumes, (volumes) =>
        this.run(instance, present(request.template), { memory, volumes }),
      ),
    );
  }

  private async run(
    instance: Instance,
    template: ActorTemplate,
    { memory, volumes }: Sources,
  ): Promise<void> {
    const { actor, directory, signal } = instance;
    const materials: Materials = { images: new Map(), volumes: new Map() };
    for (const reference of imagesOf(template)) {
      const unpacking = memory ? this.images.forRestore(reference) : this.images.forBoot(reference, signal);
      materials.images.set(reference, await unlessAborted(unpacking, signal));
    }
    await mkdir(directory, { recursive: true });
    const trustBundleNamed = async (name: string): Promise<string> =>
      (await this.bus.call(TrustService.method.getTrustBundle, { name }, { signal })).pem;
    for (const volume of template.volumes) {
      const context = {
        actor,
        directory,
        saved: volumes?.directory,
        images: materials.images,
        trustBundleNamed,
      };
      materials.volumes.set(volume.name, await prepareVolume(volume, context));
    }

    const spec = sandboxSpecOf(template, materials);
    const { runsc, relay } =
      memory?.provenance ?? this.runtimes.of(present(template.sandboxConfig).configName);
    const runtime = await this.runtimes.locate({ runsc, relay });
    const images = [...new Set([...materials.images.values()].flatMap(({ blobs }) => blobs))];
    instance.provenance = { runsc, relay, images, ociSpecs: memory?.provenance.ociSpecs ?? ociSpecs(spec) };
    signal.throwIfAborted();
    instance.sandbox = memory
      ? await this.driver.restore(spec, runtime, join(memory.directory, checkpointTree))
      : await this.driver.boot(spec, runtime);
  }

  private async withState(
    { signal }: Instance,
    saved: SavedState | undefined,
    use: (state: LocalState | undefined) => Promise<void>,
  ): Promise<void> {
    if (!saved) return use(undefined);
    if (saved.captureId) return this.captures.use(saved.captureId, use);
    // That it is asked for proves the snapshot committed, so the capture that it was made of can serve.
    this.captures.promote(saved.snapshotId);
    return this.cache.use(saved, signal, use);
  }
}
