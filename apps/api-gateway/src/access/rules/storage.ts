import { StorageService } from '#protocol';
import { need, rulesFor, type ServiceRules } from '../rule.js';

export const storageRules: ServiceRules = rulesFor(StorageService, {
  collectGarbage: () => need('delete', 'storage'),
});
