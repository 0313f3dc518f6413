import { AutoscalerController } from './autoscaler.controller.js';
import { Crews } from './crews.js';
import { GangStarts } from './gang-starts.js';
import { Transitions } from './transitions.js';

export const capacityControllers = [AutoscalerController];
export const capacityProviders = [Crews, GangStarts, Transitions];
