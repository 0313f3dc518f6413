import { WorkerService } from '#protocol';
import { rulesFor, type ServiceRules } from '../rule.js';

export const workerRules: ServiceRules = rulesFor(WorkerService, {
  setWorkerCapacity: 'node agent',
  mintAteomActorCertificate: 'node agent',
  requestActorSuspend: 'node agent',
});
