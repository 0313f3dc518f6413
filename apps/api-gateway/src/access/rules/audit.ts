import { present } from '#domain';
import { AuditService, PurgeService } from '#protocol';
import { need, needWhereVisible, rulesFor, type ServiceRules } from '../rule.js';

export const auditRules: ServiceRules = rulesFor(AuditService, {
  listAuditEntries: (request) => needWhereVisible('list', 'audit', request),
});

export const purgeRules: ServiceRules = rulesFor(PurgeService, {
  purgeAtespace: ({ atespace }) => need('purge', 'atespace', { atespace: present(atespace).name }),
});
