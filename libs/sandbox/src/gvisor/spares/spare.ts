import { mkdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { hostLimits } from '../../cgroups/limits.js';
import { type RelayLink, sandboxGone } from '../../relay/link.js';
import { writeBundle, writeConfig } from '../bundle.js';
import type { Footprint } from '../footprint.js';
import { identify, isAlive, signalIfAlive } from '../host/host-processes.js';
import { connectPipes } from '../pipes.js';
import { bundleOf, partsOf, type Recipe, runscFor } from '../recipe.js';
import { containerIdOf, type WaitingRestore } from '../runsc.js';
import { exclusiveSourcesOf, replaceDirectory } from './exclusive-mounts.js';

/** An image or a runtime may be removed and fetched again, and a mount would still show the old one. */
function identityOf(path: string): unknown {
  const { dev, ino, birthtimeNs } = statSync(path, { bigint: true });
  return { path, dev, ino, birthtimeNs };
}

/** All that is fixed when a sandbox is created. A spare serves only a restore whose shape equals its own. */
export function shapeOf(recipe: Recipe): unknown {
  const { plan, container } = partsOf(recipe, 0);
  const exclusive = exclusiveSourcesOf(container);
  return {
    plan,
    limits: hostLimits(recipe.spec),
    shared: [recipe.runtime.runsc, recipe.runtime.relay, container.rootfs].map(identityOf),
    mounts: container.mounts.map(({ source, destination }) => [
      destination,
      exclusive.includes(source) ? exclusive.indexOf(source) : identityOf(source),
    ]),
  };
}

/**
 * A sandbox whose first container is created, with a `runsc restore` that waits for its checkpoint.
 * Nothing has run in it, it holds nothing of any actor, and it serves once.
 */
export class Spare {
  private constructor(
    readonly footprint: Footprint,
    private readonly link: RelayLink,
    private readonly waiting: WaitingRestore,
    private readonly lifetime: AbortController,
  ) {}

  /** Leaves nothing behind if it fails. */
  static async create(recipe: Recipe, footprint: Footprint): Promise<Spare> {
    const lifetime = new AbortController();
    const runsc = runscFor(recipe, footprint, lifetime.signal);
    const containerId = containerIdOf(footprint.id, 0);
    const bundle = bundleOf(recipe, footprint, 0);
    const exclusive = exclusiveSourcesOf(bundle.container);
    const mounts = bundle.container.mounts.map((mount) => {
      const index = exclusive.indexOf(mount.source);
      return index < 0 ? mount : { ...mount, source: emptyDirectory(footprint, index) };
    });
    let link: RelayLink | undefined;
    try {
      await footprint.create(recipe.cgroupHome, hostLimits(recipe.spec));
      for (const index of exclusive.keys()) mkdirSync(emptyDirectory(footprint, index));
      writeBundle({ ...bundle, container: { ...bundle.container, mounts } });
      const wrapper = footprint.cgroup?.wrapper ?? [];
      const created = await connectPipes(bundle.directory, (stdio) =>
        runsc.create({ containerId, bundle: bundle.directory, stdio, wrapper }),
      );
      link = created.link;
      footprint.kernel = identify(created.launched);
      const waiting = await runsc.restoreLater(containerId);
      // gVisor's kernel polls, and would use 5% of a core while it waits.
      signalIfAlive(footprint.kernel, 'SIGSTOP');
      return new Spare(footprint, link, waiting, lifetime);
    } catch (error) {
      link?.close(sandboxGone('The spare could not be created.'));
      await footprint.remove();
      throw error;
    }
  }

  get isUsable(): boolean {
    const { kernel } = this.footprint;
    return this.waiting.isWaiting() && kernel !== undefined && isAlive(kernel);
  }

  /**
   * Makes it the sandbox's first container. `entries` are those of each exclusive mount's source, which a
   * failure may leave incomplete.
   */
  async restore(recipe: Recipe, entries: Map<string, Buffer[]>, checkpoint: string): Promise<RelayLink> {
    const { footprint } = this;
    if (footprint.kernel) signalIfAlive(footprint.kernel, 'SIGCONT');
    for (const [index, [source, names]] of [...entries].entries())
      replaceDirectory(source, names, emptyDirectory(footprint, index));
    writeConfig(bundleOf(recipe, footprint, 0));
    await this.waiting.restore(footprint.directory, checkpoint);
    return this.link;
  }

  remove(): Promise<void> {
    const reason = sandboxGone('The spare was given up.');
    this.lifetime.abort(reason);
    this.link.close(reason);
    return this.footprint.remove();
  }
}

const emptyDirectory = ({ directory }: Footprint, index: number): string => join(directory, `mount-${index}`);
