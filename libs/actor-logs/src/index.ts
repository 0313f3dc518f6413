export * from './log-reading.js';
export * from './output-shares.js';
export * from './output-store.js';
