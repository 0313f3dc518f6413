export * from './audit.js';
export * from './audit.module.js';
export * from './audit-stream.js';
export * from './entries.js';
