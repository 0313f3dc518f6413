import { TorporError } from '#errors';
import type { VolumeRecord } from '#protocol';
import { describe } from '../failures.js';
import { identityOf } from '../kind.js';
import { volumeKind } from './volume-kind.js';

/** As in `volume "shop/work"`. */
export const describeVolume = (volume: VolumeRecord): string => describe(volumeKind, identityOf(volume));

/** Another call came first, and the next try will find out what it did. */
export const volumeChanged = (volume: VolumeRecord): TorporError =>
  new TorporError({
    code: 'ABORTED',
    reason: 'VOLUME_BUSY',
    message: `The ${describeVolume(volume)} has changed meanwhile. Try again.`,
  });
