export * from './blueprint-kind.js';
export * as blueprints from './deciders.js';
export * from './nesting.js';
