export * as volumes from './deciders.js';
export { type DriverName, isDriverName, isPortable } from './drivers.js';
export * from './snapshot-kind.js';
export * as volumeSnapshots from './snapshots.js';
export * from './storage-class-kind.js';
export * as storageClasses from './storage-classes.js';
export * from './stored.js';
export * from './volume-kind.js';
export * from './volume-view.js';
