export * from './logged-events.js';
export * from './selection.js';
export * from './stack-history.js';
export * from './views.js';
