export * from './stored-needs.js';
