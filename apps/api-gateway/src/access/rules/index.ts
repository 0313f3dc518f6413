import type { ServiceRules } from '../rule.js';
import { accessRules } from './access.js';
import { actorLogRules } from './actor-logs.js';
import { auditRules, purgeRules } from './audit.js';
import { blueprintRules } from './blueprints.js';
import { checkRules } from './check.js';
import { controlRules } from './control.js';
import { fleetRules } from './fleets.js';
import { imageRules } from './images.js';
import { insideRules } from './inside.js';
import { invokeRules } from './invoke.js';
import { logRules } from './log.js';
import { operationRules } from './operations.js';
import { operatorRules } from './operator.js';
import { quotaRules } from './quotas.js';
import { secretRules } from './secrets.js';
import { settingsRules } from './settings.js';
import { signingKeyRules } from './signing-keys.js';
import { stackRules } from './stacks.js';
import { statusRules } from './status.js';
import { storageRules } from './storage.js';
import { subscriptionRules } from './subscriptions.js';
import { timelineRules } from './timeline.js';
import { timerRules } from './timers.js';
import { usageRules } from './usage.js';
import { volumeRules } from './volumes.js';
import { workerRules } from './worker.js';

/** A method that is not here is denied to everyone. */
export const rules: ServiceRules = new Map([
  ...accessRules,
  ...actorLogRules,
  ...auditRules,
  ...blueprintRules,
  ...checkRules,
  ...controlRules,
  ...fleetRules,
  ...usageRules,
  ...imageRules,
  ...insideRules,
  ...invokeRules,
  ...logRules,
  ...operationRules,
  ...operatorRules,
  ...purgeRules,
  ...quotaRules,
  ...secretRules,
  ...settingsRules,
  ...signingKeyRules,
  ...stackRules,
  ...statusRules,
  ...storageRules,
  ...timelineRules,
  ...timerRules,
  ...volumeRules,
  ...subscriptionRules,
  ...workerRules,
]);
