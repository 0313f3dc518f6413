export * from './definition.js';
export * from './firing.js';
export * from './own-names.js';
