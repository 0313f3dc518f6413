import { InvokeService } from '#protocol';
import { need, rulesFor, type ServiceRules } from '../rule.js';

export const invokeRules: ServiceRules = rulesFor(InvokeService, {
  invokeActor: ({ actor }) => need('invoke', 'actor', actor),
});
