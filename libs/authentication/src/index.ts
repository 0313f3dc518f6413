export * from './access.js';
export * from './authenticator.js';
export * from './certificates.js';
export * from './denials.js';
export * from './entitlements.js';
export * from './secrets.js';
export * from './token-format.js';
export * from './watch.js';
