export * from './object-store-contract.js';
export * from './scratch-directories.js';
export { eventually } from './eventually.js';
export { startServers, type TestServers } from './servers.js';
export { temporaryDirectory } from './temporary-directory.js';
