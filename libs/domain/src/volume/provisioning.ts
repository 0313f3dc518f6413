import { create } from '@bufbuild/protobuf';
import type { Failure } from '#errors';
import * as pb from '#protocol';
import { preconditionFailed, recordFailure } from '../failures.js';
import { formatRef, identityOf } from '../kind.js';
import { describeVolume } from './refusals.js';
import type { VolumeEvent } from './volume-kind.js';

// A volume that is not portable is made on a worker once, and stays there.

const attemptLimit = 5;

/** One that names no worker is tried at each wake, wherever that is, and so never stalls. */
export const isStalled = ({ spec, attempts }: pb.VolumeRecord): boolean =>
  Boolean(spec?.worker) && attempts >= attemptLimit;

/** Whether it is to be provisioned without waiting for an actor. */
export const isDue = (volume: pb.VolumeRecord): boolean =>
  !volume.pending && !volume.provisioned && Boolean(volume.spec?.worker) && !isStalled(volume);

export function checkNotStalled(volume: pb.VolumeRecord): void {
  if (!isStalled(volume)) return;
  throw preconditionFailed(
    'VOLUME_STALLED',
    `The ${describeVolume(volume)} could not be provisioned: ${volume.failure?.message} ` +
      `Mend that, then run "torpor retry volume ${formatRef(identityOf(volume))}".`,
  );
}

/** It joins an attempt that is under way on that worker. */
export function startProvisioning(
  volume: pb.VolumeRecord,
  stay: { id: string; worker: string },
): VolumeEvent[] {
  if (volume.provisioned || volume.stay?.worker === stay.worker) return [];
  checkNotStalled(volume);
  return [create(pb.VolumeProvisioningStartedSchema, { stay })];
}

export function concludeProvisioning(
  volume: pb.VolumeRecord,
  stayId: string,
  failure?: Failure,
): VolumeEvent[] {
  if (volume.provisioned || volume.stay?.id !== stayId) return [];
  if (!failure) return [create(pb.VolumeProvisionedSchema)];
  return [create(pb.VolumeProvisioningFailedSchema, { failure: recordFailure(failure) })];
}

export function retry(volume: pb.VolumeRecord): VolumeEvent[] {
  if (volume.failure) return [create(pb.VolumeRetryRequestedSchema)];
  throw preconditionFailed(
    'VOLUME_NOT_FAILED',
    `Cannot retry the ${describeVolume(volume)}: it is neither FAILED nor STALLED.`,
  );
}
