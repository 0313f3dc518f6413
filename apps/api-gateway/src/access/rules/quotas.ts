import { QuotaService } from '#protocol';
import { need, rulesFor, type ServiceRules } from '../rule.js';

/** A tenant may read its quota. Changing one takes a right that no single atespace can give. */
export const quotaRules: ServiceRules = rulesFor(QuotaService, {
  applyQuota: () => need('update', 'quota'),
  getQuota: ({ atespace }) => need('get', 'quota', atespace && { atespace: atespace.name }),
  deleteQuota: () => need('delete', 'quota'),
});
