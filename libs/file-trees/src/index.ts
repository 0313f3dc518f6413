export * from './attributes.js';
export * from './build-tree.js';
export * from './copy-tree.js';
export { pageBytes, readBlocks, readExtents } from './file-content.js';
export { pacer } from './pacer.js';
export * from './remove-tree.js';
export * from './sync-tree.js';
export * from './tree-entry.js';
export * from './walk-tree.js';
