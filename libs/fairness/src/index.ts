export * from './fair-queue.js';
export * from './turns.js';
