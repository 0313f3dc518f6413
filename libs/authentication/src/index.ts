export * from './access.js';
export * from './authenticator.js';
export * from './certificates.js';
export * from './secrets.js';
