import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { Inject, Injectable, type OnModuleDestroy } from '@nestjs/common';
import { unlessAborted } from '#concurrency';
import { cannotMountReason, imagesOf, present } from '#domain';
import { hasReason, isSystemError, messageOf, TorporError } from '#errors';
import { measureTree, removeTree } from '#file-trees';
import { digestOf } from '#images';
import { Bus } from '#messaging';
import { type MountedFile, MountService, type StartRequest, TrustService } from '#protocol';
import { ociSpecs, type SandboxDriver } from '#sandbox';
import { loggerFor } from '#telemetry';
import { Sleepers } from '../connections/sleepers.js';
import { Egress } from '../egress/egress.js';
import { TrustStore } from '../egress/trust-store.js';
import { Images } from '../images/images.js';
import type { Instance } from '../instances/instance.js';
import { writeMountedFiles } from '../instances/mounted-files.js';
import { LocalEndpoint } from '../local-endpoint/local-endpoint.js';
import { Captures } from '../storage/captures.js';
import { checkCanStart, mostEntries } from '../storage/disk-limit.js';
import { DiskSpace } from '../storage/disk-space.js';
import { Runtimes } from '../storage/runtimes.js';
import { checkCpu, checkpointTree, type LocalState, thisCpu, volumesTree } from '../storage/saved-state.js';
import { SnapshotCache } from '../storage/snapshot-cache.js';
import type { Half } from '../storage/snapshot-copy.js';
import { explainFailedRestore } from '../volumes/lost-files.js';
import { Volumes } from '../volumes/volumes.js';
import { WorkerConfig } from '../worker-config.js';
import { isSlowToCopy, prepareVolume, type VolumeContext } from './prepare-volume.js';
import { RestoreTurns } from './restore-turns.js';
import { type Materials, sandboxSpecOf } from './sandbox-spec.js';
import { verdictOf } from './start-failures.js';

const log = loggerFor('worker');

export const theDriver = Symbol('the sandbox driver');

type Sources = { memory: LocalState | undefined; volumes: LocalState | undefined };

/** For work that is awaited later, or never if something before it fails. */
function begun<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  const result = unlessAborted(work, signal);
  result.catch(() => {});
  return result;
}

/** Gathers an actor's images, volumes and saved state, and makes its sandbox of them. */
@Injectable()
export class SandboxBuilder implements OnModuleDestroy {
  private readonly builds = new Map<Instance, string[]>();
  private readonly restores = new RestoreTurns();

  constructor(
    @Inject(theDriver) private readonly driver: SandboxDriver,
    private readonly images: Images,
    private readonly runtimes: Runtimes,
    private readonly captures: Captures,
    private readonly cache: SnapshotCache,
    private readonly disk: DiskSpace,
    private readonly external: Volumes,
    private readonly egress: Egress,
    private readonly local: LocalEndpoint,
    private readonly sleepers: Sleepers,
    private readonly trust: TrustStore,
    private readonly bus: Bus,
    private readonly config: WorkerConfig,
  ) {}

  onModuleDestroy(): Promise<void> {
    return this.driver.close();
  }

  /** The images and runtimes of the builds under way. */
  get digestsInUse(): string[] {
    return [...this.builds.values()].flat();
  }

  async build(instance: Instance, request: StartRequest): Promise<void> {
    const snapshotIds = [request.memory, request.volumes].flatMap((saved) =>
      saved && !saved.captureId ? saved.snapshotId : [],
    );
    // That it is asked for proves the snapshot committed, so the capture that it was made of can serve.
    for (const id of snapshotIds) this.captures.promote(id);
    const wasCached = snapshotIds.some((id) => this.cache.has(id));
    this.builds.set(instance, imagesOf(present(request.template)).map(digestOf));
    try {
      await this.attempt(instance, request);
    } catch (error) {
      if (instance.signal.aborted || !(verdictOf(error).crash || isSystemError(error, 'EIO'))) throw error;
      // The fault may lie in a copy on this disk, so the store has the last word.
      this.runtimes.distrust();
      await this.cache.forget(snapshotIds);
      if (!wasCached) throw error;
      await removeTree(instance.directory);
      await this.attempt(instance, request);
    } finally {
      this.builds.delete(instance);
    }
  }

  private async attempt(instance: Instance, request: StartRequest): Promise<void> {
    const once = (): Promise<void> =>
      this.withState(instance, request, 'memory', (memory) =>
        this.withState(instance, request, 'volumes', (volumes) =>
          this.run(instance, request, { memory, volumes }),
        ),
      );
    try {
      await once().catch(async (error: unknown) => {
        if (!hasReason(error, 'SPARE_FAILED') || instance.signal.aborted) throw error;
        log.warn({ err: error, actor: instance.actor }, messageOf(error));
        await removeTree(instance.directory);
        await once();
      });
    } catch (error) {
      throw explainFailedRestore(await this.disk.explain(error), request.memory ? instance.volumes : []);
    }
  }

  private async run(instance: Instance, request: StartRequest, sources: Sources): Promise<void> {
    const { directory, filesDirectory, signal } = instance;
    const { memory } = sources;
    const template = present(request.template);
    if (memory) checkCpu(memory.provenance, this.config.name);
    const { runsc, relay } =
      memory?.provenance ?? this.runtimes.of(present(template.sandboxConfig).configName);
    this.builds.get(instance)?.push(runsc.digest, relay.digest);
    if (sources.volumes) await this.weigh(instance, sources.volumes);
    await this.disk.makeRoom(0);

    // Each may take a call to a service or the store. None writes in the instance's directories, so any can be abandoned.
    const trust = begun(this.trust.mount(), signal);
    const mounted = begun(request.hasMounts ? this.mountedFilesOf(instance) : Promise.resolve([]), signal);
    const images = begun(this.unpackImages(instance, request), signal);
    const runtime = begun(this.runtimes.locate({ runsc, relay }), signal);
    const fetched = { trust: await trust, mounted: await mounted, images: await images };

    await mkdir(directory, { recursive: true });
    await writeMountedFiles(
      filesDirectory,
      fetched.mounted,
      memory && join(memory.directory, checkpointTree),
    );
    const spec = sandboxSpecOf(template, {
      trust: fetched.trust,
      images: fetched.images,
      files: { directory: filesDirectory, isEmpty: fetched.mounted.length === 0 },
      volumes: await this.prepareVolumes(instance, request, sources.volumes, fetched.images),
    });
    const programs = await runtime;
    instance.provenance = {
      runsc,
      relay,
      images: [...new Set([...fetched.images.values()].flatMap(({ blobs }) => blobs))],
      cpu: thisCpu,
      ociSpecs: memory?.provenance.ociSpecs ?? ociSpecs(spec),
    };
    signal.throwIfAborted();
    instance.sandbox = memory
      ? await this.restores.run(instance, () =>
          this.driver.restore(spec, programs, join(memory.directory, checkpointTree)),
        )
      : await this.driver.boot(spec, programs, async (loopback) => {
          await this.egress.beforeBoot(instance, loopback, template);
          await this.local.listen(instance, loopback);
        });
    this.sleepers.welcome(instance, request.keptConnections);
    if (memory) this.egress.resume(instance);
    if (memory) this.local.resume(instance);
  }

  private async unpackImages(
    instance: Instance,
    { template, memory }: StartRequest,
  ): Promise<Materials['images']> {
    const images: Materials['images'] = new Map();
    for (const reference of imagesOf(present(template))) {
      instance.signal.throwIfAborted();
      const unpacking = memory ? this.images.forRestore(reference) : this.images.forBoot(reference, instance);
      images.set(reference, await unpacking);
    }
    return images;
  }

  private async prepareVolumes(
    instance: Instance,
    request: StartRequest,
    saved: LocalState | undefined,
    images: Materials['images'],
  ): Promise<Materials['volumes']> {
    const { actor, directory, signal } = instance;
    await this.external.mountAll(instance, request.externalVolumes);
    const surrendered = isSlowToCopy(instance.initialFiles) ? saved?.surrenderVolumes?.() : undefined;
    const context: VolumeContext = {
      actor,
      directory,
      saved: surrendered ?? saved?.directory,
      mayMove: surrendered !== undefined,
      signal,
      reserve: this.disk.meter(),
      images,
      external: instance.volumes,
      trustBundleNamed: async (name) =>
        (await this.bus.call(TrustService.method.getTrustBundle, { name }, { signal })).pem,
    };
    const volumes: Materials['volumes'] = new Map();
    for (const volume of present(request.template).volumes)
      volumes.set(volume.name, await prepareVolume(volume, context));
    return volumes;
  }

  /** No failure of this is the actor's, so none may crash it. */
  private async mountedFilesOf({ actor, epoch, signal }: Instance): Promise<MountedFile[]> {
    try {
      return (await this.bus.call(MountService.method.getMountedFiles, { actor, epoch }, { signal })).files;
    } catch (cause) {
      if (hasReason(cause, cannotMountReason)) throw cause;
      const message = `its secrets and config maps cannot be read now: ${messageOf(cause)}`;
      throw new TorporError({ code: 'UNAVAILABLE', reason: 'MOUNTS_UNAVAILABLE', message, cause });
    }
  }

  private async weigh(instance: Instance, { directory }: LocalState): Promise<void> {
    const maxDisk = this.config.maxDiskFor(instance.policy);
    instance.initialFiles = await measureTree(
      join(directory, volumesTree),
      mostEntries(maxDisk),
      instance.signal,
    );
    checkCanStart(instance.initialFiles, maxDisk);
  }

  private async withState(
    instance: Instance,
    request: StartRequest,
    half: Half,
    use: (state: LocalState | undefined) => Promise<void>,
  ): Promise<void> {
    const saved = request[half];
    if (!saved) return use(undefined);
    if (saved.captureId) return this.captures.use(saved.captureId, use);
    return this.cache.use(saved, half, instance, use);
  }
}
