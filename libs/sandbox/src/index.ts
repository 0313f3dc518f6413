export { findCgroupHome } from './cgroups/home.js';
export type * from './driver.js';
export { createGvisorDriver } from './gvisor/gvisor-driver.js';
export { type OciConfig, ociSpecs } from './gvisor/oci.js';
