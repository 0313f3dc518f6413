import { FleetService } from '#protocol';
import { need, needWhereVisible, rulesFor, type ServiceRules } from '../rule.js';
import { needsToCreate } from './control.js';

export const fleetRules: ServiceRules = rulesFor(FleetService, {
  createLabeledActor: ({ actor }) => needsToCreate(actor),
  getLabeledActor: ({ actor }) => need('get', 'actor', actor),
  labelActor: ({ actor }) => need('update', 'actor', actor),
  searchActors: (request) => needWhereVisible('list', 'actor', request),
});
