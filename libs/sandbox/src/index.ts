export { findCgroupHome } from './cgroups/home.js';
export type * from './driver.js';
export { createGvisorDriver } from './gvisor/gvisor-driver.js';
export { idleProgram, type OciConfig, ociSpecs } from './gvisor/oci.js';
export { RelayLink } from './relay/link.js';
export { RelayNetwork } from './relay/network.js';
export { spawnProcess } from './relay/processes.js';
