export { type Container, type ContainerPlan, ContainerSite } from './containers.js';
export { natsHosts, startLab } from './lab.js';
export * from './one-machine.js';
export { whyNoLab } from './requirements.js';
export type * from './types.js';
