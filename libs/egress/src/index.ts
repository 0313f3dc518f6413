export * from './addresses.js';
export * from './credentials.js';
export * from './dial-failures.js';
export * from './dialer.js';
export * from './matching.js';
export * from './names.js';
export * from './peers.js';
export * from './policy.js';
