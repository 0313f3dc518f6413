export * from './image-cache.js';
export type { ImageUser } from './image-user.js';
export { digestOf } from './oci.js';
export * from './pack-image.js';
export type { PackedBlob } from './write-layer.js';
