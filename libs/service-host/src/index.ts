export * from './environment.js';
export * from './run-services.js';
