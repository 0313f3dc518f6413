export * as stacks from './deciders.js';
export * from './evaluation.js';
export * from './layout.js';
export * from './links.js';
export * from './parts/index.js';
export * from './plan.js';
export * from './revisions.js';
export * from './roster.js';
export * from './stack-kind.js';
