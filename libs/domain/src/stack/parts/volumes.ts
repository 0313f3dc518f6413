import type * as pb from '#protocol';
import { defaultAlias } from '../../volume/storage-classes.js';
import { volumeKind } from '../../volume/volume-kind.js';
import { ownedName } from '../layout.js';
import { differing, type Part } from './part.js';

export const volumePart: Part<pb.StackVolume, pb.VolumeRecord> = {
  kind: volumeKind,
  wantedIn: ({ stack, spec, replica }) =>
    spec.volumes.map((body, index) => ({
      name: ownedName(stack.name, replica, body.name),
      path: `volumes[${index}]`,
      place: { replica },
      body,
    })),
  compare: ({ capacity }, { spec }) => ({ changes: differing({ capacity: capacity !== spec?.capacity }) }),
  faultOf({ path, name, body }, found) {
    const kept = found?.spec?.storageClass;
    if (!kept || ['', defaultAlias, kept].includes(body.storageClass)) return undefined;
    const cause = `cannot be changed, and that of the volume "${name}" is "${kept}"`;
    return { path: `${path}.storage_class`, reason: 'IMMUTABLE_FIELD', cause };
  },
  lossOf: () => 'its data',
};
