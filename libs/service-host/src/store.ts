import { Inject, Injectable, type Provider } from '@nestjs/common';
import { TorporError } from '#errors';
import { type ObjectStore, openStore } from '#object-store';
import { readVariable } from './environment.js';
import { storePairs } from './variable-forms.js';

/** Injects the default `ObjectStore`. It has all images, and the snapshots that no other store takes. */
export const theStore = Symbol('the object store');

export const storeProvider: Provider = {
  provide: theStore,
  useFactory: () => openStore(readVariable('TORPOR_STORE_URL')),
};

const withoutEndSlash = (location: string): string => location.replace(/\/+$/, '');

/** The stores that the operator configured, each named by its location. The default one's name is empty. */
@Injectable()
export class SnapshotStores {
  private readonly byName: Map<string, ObjectStore>;

  constructor(@Inject(theStore) defaultStore: ObjectStore) {
    const extra = storePairs(readVariable('TORPOR_EXTRA_STORES')).map(
      ([location, url]) => [withoutEndSlash(location), openStore(url)] as const,
    );
    this.byName = new Map([['', defaultStore], ...extra]);
  }

  all(): ObjectStore[] {
    return [...this.byName.values()];
  }

  extras(): ObjectStore[] {
    return this.all().slice(1);
  }

  /** A location only picks among the configured stores, so a caller never makes the server reach a new place. */
  nameFor(location: string): string {
    const matching = [...this.byName.keys()].filter((name) => `${location}/`.startsWith(`${name}/`));
    return matching.sort((a, b) => b.length - a.length)[0] ?? '';
  }

  named(name: string): ObjectStore {
    const store = this.byName.get(name);
    if (store) return store;
    throw new TorporError({
      code: 'UNAVAILABLE',
      reason: 'STORE_NOT_CONFIGURED',
      message: `its snapshot is in the store for ${name}, which is not configured. Add it to TORPOR_EXTRA_STORES.`,
    });
  }
}
