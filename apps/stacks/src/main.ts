import { runServices } from '#service-host';

runServices([() => import('./service.js')], 'stacks');
