import { ActorLogService } from '#protocol';
import { need, rulesFor, type ServiceRules } from '../rule.js';

export const actorLogRules: ServiceRules = rulesFor(ActorLogService, {
  readActorLogs: ({ source }) =>
    need('logs', source.case === 'actorTemplate' ? 'template' : 'actor', source.value),
});
