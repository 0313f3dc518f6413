import { runServices } from '#service-host';
import { serviceLoaders } from '../cluster/service-loaders.js';

runServices(Object.values(serviceLoaders));
