import { BlueprintService } from '#protocol';
import { need, rulesFor, type ServiceRules } from '../rule.js';

export const blueprintRules: ServiceRules = rulesFor(BlueprintService, {
  createBlueprint: () => need('create', 'blueprint'),
  getBlueprint: () => need('get', 'blueprint'),
  listBlueprints: () => need('list', 'blueprint'),
  updateBlueprint: () => need('update', 'blueprint'),
  refreshBlueprint: () => need('update', 'blueprint'),
  rotateBlueprintSecret: () => need('update', 'blueprint'),
  deleteBlueprint: () => need('delete', 'blueprint'),
});
