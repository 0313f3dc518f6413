/** The services that an installation needs at least one replica of. */
export const serviceNames = [
  'api-gateway',
  'actor-workflows',
  'scheduler',
  'worker-registry',
  'tag-gc',
  'identity',
  'stacks',
  'router',
];

/** The name under which every worker reports. Its instance is the worker's own name. */
export const workerService = 'worker';

/** What a worker's readiness needs that is its own, and no server. */
export const leaseDependency = 'lease';

/** Likewise, for a worker or a router. */
export const certificateDependency = 'certificate';
