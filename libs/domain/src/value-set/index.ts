export * as valueSets from './deciders.js';
export * from './mounts.js';
export * from './value-set-kind.js';
