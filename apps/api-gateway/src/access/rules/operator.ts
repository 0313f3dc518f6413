import { OperatorService } from '#protocol';
import { need, rulesFor, type ServiceRules } from '../rule.js';

export const operatorRules: ServiceRules = rulesFor(OperatorService, {
  describeActor: ({ actor }) => need('get', 'actor', actor),
  restartActor: ({ actor }) => need('update', 'actor', actor),
  holdActor: ({ actor }) => [need('create', 'hold', actor), need('get', 'actor', actor)],
  releaseActor: ({ actor }) => [need('delete', 'hold', actor), need('get', 'actor', actor)],
  holdAtespace: () => need('create', 'hold'),
  releaseAtespace: () => need('delete', 'hold'),
  // Its answer names the actors that remain.
  evictWorker: () => [need('update', 'worker'), need('list', 'actor')],
});
