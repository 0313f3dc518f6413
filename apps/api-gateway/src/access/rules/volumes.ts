import { StorageClassService, VolumeService } from '#protocol';
import { need, needWhereVisible, rulesFor, type ServiceRules } from '../rule.js';

// Whoever can mount a volume, or a copy of it, can read it. So each step towards that takes "use".

export const volumeRules: ServiceRules = new Map([
  ...rulesFor(VolumeService, {
    createVolume: ({ volume }) => [
      need('create', 'volume', volume?.metadata),
      ...(volume?.sourceSnapshot ? [need('use', 'volume-snapshot', volume.metadata)] : []),
    ],
    updateVolume: ({ volume }) => need('update', 'volume', volume?.metadata),
    getVolume: ({ volume }) => need('get', 'volume', volume),
    listVolumes: (request) => needWhereVisible('list', 'volume', request),
    deleteVolume: ({ volume }) => need('delete', 'volume', volume),
    retryVolume: ({ volume }) => need('update', 'volume', volume),
    detachVolume: ({ volume, force }) => [
      need('update', 'volume', volume),
      ...(force ? [need('update', 'actor', volume)] : []),
    ],
    createVolumeSnapshot: ({ volumeSnapshot }) => [
      need('create', 'volume-snapshot', volumeSnapshot?.metadata),
      need('use', 'volume', volumeSnapshot?.metadata),
    ],
    getVolumeSnapshot: ({ volumeSnapshot }) => need('get', 'volume-snapshot', volumeSnapshot),
    listVolumeSnapshots: (request) => needWhereVisible('list', 'volume-snapshot', request),
    deleteVolumeSnapshot: ({ volumeSnapshot }) => need('delete', 'volume-snapshot', volumeSnapshot),
  }),
  ...rulesFor(StorageClassService, {
    createStorageClass: () => need('create', 'storage-class'),
    updateStorageClass: () => need('update', 'storage-class'),
    // Every tenant has to choose among them.
    getStorageClass: 'any user',
    listStorageClasses: 'any user',
    deleteStorageClass: () => need('delete', 'storage-class'),
  }),
]);
