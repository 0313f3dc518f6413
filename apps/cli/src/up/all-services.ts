import { runServices } from '#service-host';

runServices([
  () => import('../../../api-gateway/src/service.js'),
  () => import('../../../actor-workflows/src/service.js'),
  () => import('../../../scheduler/src/service.js'),
  () => import('../../../worker-registry/src/service.js'),
  () => import('../../../tag-gc/src/service.js'),
  () => import('../../../identity/src/service.js'),
  () => import('../../../router/src/service.js'),
]);
