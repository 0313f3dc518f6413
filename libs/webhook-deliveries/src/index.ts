export * from './delivery-notes.js';
export * from './views.js';
