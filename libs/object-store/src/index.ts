export * from './blobs.js';
export * from './directory-store.js';
export { isKey, isPartial, objectNotFound } from './keys.js';
export * from './object-store.js';
export * from './open-store.js';
export * from './probe-store.js';
export * from './store-claim.js';
