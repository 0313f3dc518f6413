export { MasterKeys } from './master-keys.js';
export { Vault } from './vault.js';
