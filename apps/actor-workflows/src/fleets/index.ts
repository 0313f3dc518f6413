import { Mandates } from '#authentication';
import { Actions } from './actions.js';
import { LabelsController } from './labels.controller.js';
import { OperationsController } from './operations.controller.js';
import { Runner } from './runner.js';
import { Selections } from './selections.js';
import { Upgrades } from './upgrades.js';

export const fleetControllers = [LabelsController, OperationsController];

export const fleetProviders = [Actions, Mandates, Runner, Selections, Upgrades];
