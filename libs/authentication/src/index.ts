export * from './authenticator.js';
export * from './secrets.js';
