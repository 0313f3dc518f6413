export * from './log-reading.js';
export * from './output-store.js';
