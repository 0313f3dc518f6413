import { runServices } from '#service-host';

runServices([() => import('./service.js')], 'tag-gc');
