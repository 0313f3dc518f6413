export * from './built-in-policies.js';
export * from './permissions.js';
export * from './rights.js';
