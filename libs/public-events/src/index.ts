export * from './logged-events.js';
export * from './selection.js';
export * from './views.js';
