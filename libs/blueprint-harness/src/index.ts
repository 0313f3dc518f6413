export * from './atespace.js';
export * from './test-stack.js';
