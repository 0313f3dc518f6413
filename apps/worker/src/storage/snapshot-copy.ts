import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fingerprintTree, removeTree } from '#file-trees';
import { checkpointTree, type Provenance, volumeTreesIn } from './saved-state.js';

/** The two halves of a saved state, of which a start may want either. */
export type Half = 'memory' | 'volumes';

export type Fill = (copy: SnapshotCopy, signal: AbortSignal) => Promise<Provenance>;

/** One snapshot, or its durable directories alone, unpacked on this disk. */
export class SnapshotCopy {
  bytes = 0;
  users = 0;
  /** Those of its users that read its durable directories. */
  volumeUsers = 0;
  /** The uid of the actor that it was made of. */
  owner: string | undefined;
  lastUsed: number = performance.now();
  readonly ready: Promise<Provenance>;

  private readonly fingerprints = new Map<string, string>();
  private readonly removal = new AbortController();

  constructor(
    readonly snapshotId: string,
    readonly directory: string,
    fill: Fill,
  ) {
    this.ready = fill(this, this.removal.signal).then(async (provenance) => {
      const memory = existsSync(join(directory, checkpointTree)) ? [checkpointTree] : [];
      for (const tree of [...memory, ...(await volumeTreesIn(directory))])
        this.fingerprints.set(tree, await fingerprintTree(join(directory, tree)));
      return provenance;
    });
    // Its users get the failure.
    this.ready.catch(() => {});
  }

  /** Whether that half is still as it was made. */
  async isIntact(half: Half): Promise<boolean> {
    await this.ready;
    for (const [tree, fingerprint] of this.fingerprints) {
      if ((tree === checkpointTree) !== (half === 'memory')) continue;
      if ((await fingerprintTree(join(this.directory, tree)).catch(() => '')) !== fingerprint) return false;
    }
    return true;
  }

  async remove(): Promise<void> {
    this.removal.abort();
    await this.ready.catch(() => {});
    await removeTree(this.directory);
  }
}
