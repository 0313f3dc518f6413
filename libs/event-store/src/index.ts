export * from './commit.js';
export * from './event-log.js';
export * from './event-store.module.js';
export * from './log-reader.js';
export * from './reactions.js';
export * from './reservations.js';
export * from './resources.js';
export * from './subjects.js';
