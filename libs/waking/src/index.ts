export { Connector } from './connector.js';
export { type Destination, placementIfRunning, WaitObserver, WakingConfig } from './contracts.js';
export { type RetryPolicy, retryPolicy } from './retry-policy.js';
export { routerCertificateFrom, Tunnels } from './tunnels.js';
export { Wait } from './wait.js';
export { Wakes } from './wakes.js';
