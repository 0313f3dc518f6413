export * from './catalog/catalog.js';
export * from './catalog/listings.js';
export * from './catalog/usage.js';
export * from './holds/holds.js';
export * from './projected-rows.js';
export * from './projections.module.js';
export * from './replays.js';
