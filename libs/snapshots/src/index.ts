export { deriveKey, type Keyring, requireKeys, type SnapshotKey } from './cipher.js';
export * from './cpu.js';
export { type Manifest, manifestKey, unpackedBytes } from './manifest.js';
export { readManifest, sealManifest } from './manifest-object.js';
export { mapAhead } from './map-ahead.js';
export type { SnapshotOrigin } from './origin.js';
export { readChunks } from './pack-reader.js';
export * from './restore-snapshot.js';
export * from './write-snapshot.js';
