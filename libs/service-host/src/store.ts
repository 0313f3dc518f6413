import type { Provider } from '@nestjs/common';
import { z } from 'zod';
import { openStore } from '#object-store';
import { readEnvironment } from './environment.js';

/** Injects the `ObjectStore` that holds snapshots and images. */
export const theStore = Symbol('the object store');

export const storeProvider: Provider = {
  provide: theStore,
  useFactory: () => openStore(readEnvironment({ TORPOR_STORE_URL: z.url() }).TORPOR_STORE_URL),
};
