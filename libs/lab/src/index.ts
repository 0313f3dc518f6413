export { natsHosts, startLab } from './lab.js';
export { whyNoLab } from './requirements.js';
export type * from './types.js';
