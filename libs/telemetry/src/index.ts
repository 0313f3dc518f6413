export * from './logger.js';
export { meter } from './metrics.js';
export type { Origin } from './origin.js';
export * from './prometheus.js';
export * from './sdk.js';
export * from './tracing.js';
