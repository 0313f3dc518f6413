export { hasBucket as hasVault } from './bucket.js';
export { MasterKeys } from './master-keys.js';
export * from './sealed-values.js';
export { type Deposit, Vault } from './vault.js';
