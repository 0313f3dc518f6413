export * from './components.js';
export * from './services.js';
