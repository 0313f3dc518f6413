import { createHash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { digestOfBlobKey, type ObjectPlace, objectsNeededBy, present } from '#domain';
import { digestsNamedIn, maxDocumentBytes } from '#images';
import { blobKey, type ObjectStore } from '#object-store';
import { storeNotGiven } from './failures.js';
import type { FinalState } from './final-states.js';
import { type Fault, type Line, objectFile } from './format.js';
import { hashed } from './lists.js';
import { beginStep, type Stores, type Task } from './site.js';
import { drain, transferEach } from './transfers.js';

/** One that is not `needed` is copied if it is there, such as the image of a template that has yet to run. */
type Wanted = ObjectPlace & { needed: boolean; size?: number };

/** Copies into a backup the objects that its resources hold. */
export class ObjectCopier {
  readonly storeNames: string[] = [''];
  readonly faults: Fault[] = [];
  bytes = 0;

  private readonly wanted = new Map<string, Wanted>();

  constructor(
    private readonly stores: Stores,
    private readonly destination: ObjectStore,
    private readonly task: Task,
  ) {}

  include({ kind, state }: FinalState): void {
    for (const place of objectsNeededBy(state)) this.want(place, true);
    for (const key of kind.holds?.(state) ?? [])
      if (digestOfBlobKey(key)) this.want({ store: '', key }, false);
  }

  async *copy(): AsyncGenerator<Line<'objects'>> {
    await this.measure();
    const found = [...this.wanted.values()].filter(({ size }) => size !== undefined);
    for (const { store, key, needed, size } of this.wanted.values())
      if (needed && size === undefined) this.faults.push({ store, key, problem: 'missing' });
    this.bytes = found.reduce((total, { size = 0 }) => total + size, 0);
    const advance = beginStep(this.task, 'Copying the objects', this.bytes, 'bytes');
    yield* transferEach(found, { ...this.task, advance }, async ({ store, key, size = 0 }, metered) => {
      const place = { store: this.storeNames.indexOf(store), key };
      const hash = createHash('sha256');
      const source = await this.storeNamed(store).get(key);
      await this.destination
        .put(objectFile(place), metered(hashed(source, hash)))
        .finally(() => source.destroy());
      const sha256 = hash.digest('hex');
      if (digestOfBlobKey(key) && !key.endsWith(sha256)) this.faults.push({ store, key, problem: 'damaged' });
      return { ...place, size, sha256 };
    });
  }

  /** A hold on an image's manifest or index counts for all that it names. */
  private async measure(): Promise<void> {
    for (let measured = 0; measured < this.wanted.size; ) {
      const fresh = [...this.wanted.values()].slice(measured);
      measured = this.wanted.size;
      await drain(
        transferEach(fresh, { ...this.task, advance: () => {} }, async (object) => {
          const store = this.storeNamed(object.store);
          object.size = await store.size(object.key);
          if (!digestOfBlobKey(object.key) || object.size === undefined || object.size > maxDocumentBytes)
            return;
          for (const digest of digestsNamedIn(await buffer(await store.get(object.key))))
            this.want({ store: '', key: blobKey(digest) }, false);
        }),
      );
    }
  }

  private want({ store, key }: ObjectPlace, needed: boolean): void {
    if (!this.stores.has(store)) throw storeNotGiven(store);
    if (!this.storeNames.includes(store)) this.storeNames.push(store);
    const known = this.wanted.get(`${store} ${key}`);
    if (known) known.needed ||= needed;
    else this.wanted.set(`${store} ${key}`, { store, key, needed });
  }

  private storeNamed(name: string): ObjectStore {
    return present(this.stores.get(name));
  }
}
