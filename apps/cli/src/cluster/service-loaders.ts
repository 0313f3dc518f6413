import type { ServiceLoader } from '#service-host';

/** The one place where an app reaches into others. */
export const serviceLoaders: Record<string, ServiceLoader> = {
  'api-gateway': () => import('../../../api-gateway/src/service.js'),
  'actor-workflows': () => import('../../../actor-workflows/src/service.js'),
  scheduler: () => import('../../../scheduler/src/service.js'),
  'worker-registry': () => import('../../../worker-registry/src/service.js'),
  'tag-gc': () => import('../../../tag-gc/src/service.js'),
  identity: () => import('../../../identity/src/service.js'),
  stacks: () => import('../../../stacks/src/service.js'),
  router: () => import('../../../router/src/service.js'),
};

export const workerLoader: ServiceLoader = () => import('../../../worker/src/service.js');
