export * from './batcher.js';
export * from './counts.js';
export * from './shared-turn.js';
export * from './single-flight.js';
export * from './thread-pool.js';
export * from './waiting.js';
