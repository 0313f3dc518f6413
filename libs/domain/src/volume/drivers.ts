import { create } from '@bufbuild/protobuf';
import { TorporError } from '#errors';
import * as pb from '#protocol';

const capabilities = {
  store: { portable: true, snapshots: true },
  local: { portable: false, snapshots: false },
};

export type DriverName = keyof typeof capabilities;

export const isDriverName = (name: string): name is DriverName => Object.hasOwn(capabilities, name);

export function capabilitiesOf({ driver }: { driver: string }): pb.VolumeCapabilities {
  if (isDriverName(driver)) return create(pb.VolumeCapabilitiesSchema, capabilities[driver]);
  throw new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'UNKNOWN_DRIVER',
    message: `There is no volume driver "${driver}". Use ${Object.keys(capabilities).join(' or ')}.`,
  });
}

export const isPortable = (volume: { driver: string }): boolean => capabilitiesOf(volume).portable;

export const unsupported = (path: string, { driver }: { driver: string }, lack: string): TorporError =>
  new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'NOT_SUPPORTED_BY_DRIVER',
    message: `${path}: the driver "${driver}" ${lack}`,
  });
