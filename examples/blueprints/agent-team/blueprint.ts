import { defineBlueprint, z } from 'torpor/blueprints';

/** A planner that shares out tasks among its workers. */
export const agentTeam = defineBlueprint('agent-team', {
  parameters: {
    goal: z.string().min(1).max(2000),
    workers: z.int().min(1).default(2),
    /** A secret of the atespace, such as a model's key, that each worker gets. */
    credentials: z.string().optional(),
  },
  config: {
    template: z.string().default('agent'),
    maxWorkers: z.int().default(16),
  },
})
  .step('check-size', ({ parameters: { workers }, config: { maxWorkers }, report }) => {
    if (workers > maxWorkers) report.fatal(`A team has at most ${maxWorkers} workers here, not ${workers}.`);
    if (workers === 1) report.warning('With one worker, no task is done while that is being replaced.');
  })
  .step('team', ({ parameters, config: { template }, desired }) => {
    const brief = desired.configMap('brief', { goal: parameters.goal });
    const workers = desired.role('worker', { template, replicas: parameters.workers }).mounts(brief);
    const planner = desired.role('planner', { template }).startsAfter(workers).waitsFor(workers);
    planner.protects(workers);
    return { workers };
  })
  .step('credentials', ({ parameters: { credentials }, desired }, { workers }) => {
    if (!credentials) return;
    const secret = desired.observe('secret', credentials);
    workers.waitsFor(secret).mounts(secret, { directory: 'credentials' });
  })
  .step('status', ({ parameters, observed, status }, { workers }) => {
    const healthy = observed.members(workers).filter((member) => member.healthy);
    status.set('workers', `${healthy.length}/${parameters.workers}`);
  })
  .onStart('planner', async ({ member, peers }) => {
    const hosts = peers.filter(({ role }) => role === 'worker').map(({ host }) => host);
    await member.run(['node', 'roll-call.js', ...hosts]);
  });
