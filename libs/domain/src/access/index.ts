export * from './bootstrap-kind.js';
export * from './login-kind.js';
export * from './policy-kind.js';
export * from './token-kind.js';
export * as users from './user-deciders.js';
export * from './user-kind.js';
