export { eventually } from './eventually.js';
export * from './histories.js';
export * from './installation.js';
export * from './object-store-contract.js';
export * from './sample-trees.js';
export * from './sandboxes.js';
export { startServers, type TestServers } from './servers.js';
export { temporaryDirectory } from './temporary-directory.js';
export { type CliResult, spawnCli, startTorpor, type Torpor, type TorporOptions } from './torpor.js';
