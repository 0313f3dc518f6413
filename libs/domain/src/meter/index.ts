export * from './meter-kind.js';
export * from './period.js';
