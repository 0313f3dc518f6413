import { StatusService } from '#protocol';
import { need, rulesFor, type ServiceRules } from '../rule.js';

export const statusRules: ServiceRules = rulesFor(StatusService, {
  getStatus: () => [need('get', 'status'), need('list', 'worker')],
});
