export * from './deciders.js';
export * from './limits.js';
export * from './refusals.js';
export * from './stored.js';
