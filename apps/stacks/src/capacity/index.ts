import { AutoscalerController } from './autoscaler.controller.js';
import { Crews } from './crews.js';
import { GangStarts } from './gang-starts.js';
import { LifecycleController } from './lifecycle.controller.js';
import { Transitions } from './transitions.js';

export const capacityControllers = [AutoscalerController, LifecycleController];
export const capacityProviders = [Crews, GangStarts, Transitions];
