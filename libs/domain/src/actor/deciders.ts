export * from './creation.js';
export * from './definition.js';
export * from './egress.js';
export * from './outcomes.js';
export * from './refusals.js';
export * from './verbs.js';
