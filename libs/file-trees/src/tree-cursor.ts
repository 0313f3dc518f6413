import { Handle } from './handle.js';
import { type ByteString, invalidEntry, isTreePath } from './tree-entry.js';

/** Finds paths under a root through real directories only, keeping those of the last path open. */
export class TreeCursor {
  private readonly levels: { name: ByteString; handle: Handle }[] = [];

  constructor(private readonly root: Handle) {}

  /** Valid until the next call. */
  locate(path: ByteString): Buffer {
    if (!isTreePath(path)) throw invalidEntry(path);
    const parents = path.split('/');
    const name = parents.pop() ?? '';
    const differing = this.levels.findIndex((level, depth) => level.name !== parents[depth]);
    if (differing >= 0) this.closeFrom(differing);
    for (const parent of parents.slice(this.levels.length)) {
      this.levels.push({ name: parent, handle: Handle.directory(this.deepest().child(parent)) });
    }
    return this.deepest().child(name);
  }

  close(): void {
    this.closeFrom(0);
  }

  private deepest(): Handle {
    return this.levels.at(-1)?.handle ?? this.root;
  }

  private closeFrom(depth: number): void {
    for (const { handle } of this.levels.splice(depth)) handle.close();
  }
}
