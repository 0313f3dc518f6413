import { UsageService } from '#protocol';
import { needWhereVisible, rulesFor, type ServiceRules } from '../rule.js';

export const usageRules: ServiceRules = rulesFor(UsageService, {
  listUsage: (request) => needWhereVisible('list', 'usage', request),
});
