export type { Dependency } from './dependencies.js';
export * from './environment.js';
export * from './listen.js';
export { operationsPages } from './operations-pages.js';
export * from './run-services.js';
export * from './sandbox-configs.js';
export * from './store.js';
export * from './this-process.js';
export { clientVariables, variables } from './variables.js';
