export * from './single-flight.js';
export * from './waiting.js';
