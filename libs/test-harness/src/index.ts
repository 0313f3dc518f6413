export { eventually } from './eventually.js';
export * from './object-store-contract.js';
export * from './scratch-directories.js';
export { startServers, type TestServers } from './servers.js';
export { temporaryDirectory } from './temporary-directory.js';
export { type CliResult, spawnCli, startTorpor, type Torpor, type TorporOptions } from './torpor.js';
export * from './sandboxes.js';
export * from './sample-trees.js';
