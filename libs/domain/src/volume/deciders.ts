export * from './bindings.js';
export * from './claims.js';
export * from './definition.js';
export * from './own-volumes.js';
export * from './provisioning.js';
export * from './refusals.js';
export * from './stays.js';
