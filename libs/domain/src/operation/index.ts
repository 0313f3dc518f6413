export * as operations from './deciders.js';
export * from './of-stacks.js';
export * from './operation-kind.js';
export * from './plan.js';
export * from './progress.js';
export * from './repeats.js';
export * from './upgrade.js';
export * from './verdicts.js';
