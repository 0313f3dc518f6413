export * from './environment.js';
export * from './listen.js';
export * from './run-services.js';
export * from './sandbox-configs.js';
export * from './store.js';
