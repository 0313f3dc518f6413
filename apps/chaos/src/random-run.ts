import { setMaxListeners } from 'node:events';
import { Workload } from './clients/workload.js';
import { planFaults } from './nemesis/plan.js';
import { Random } from './random.js';
import { cluster, leaseMs, Trial, type TrialOptions } from './trial.js';

/** A client can finish what Torpor has left stuck, so the clients stop now and then. */
const longestStormMinutes = 3;

/** Storms of seeded clients and faults, with a rest after each. */
export function runAtRandom(options: TrialOptions & { minutes: number }): Promise<void> {
  const { seed, minutes, say } = options;
  const storms = Math.ceil(minutes / longestStormMinutes);
  return Trial.conduct(options, async (trial) => {
    const workload = new Workload(trial.operations, { seed, leaseMs, replicas: cluster.replicas });
    const plan = planFaults(new Random(seed, 'nemesis'), leaseMs);
    await workload.prepare();
    for (let storm = 1; storm <= storms; storm++) {
      say(`Storm ${storm} of ${storms}`);
      const signal = AbortSignal.timeout(Math.round((minutes * 60_000) / storms));
      setMaxListeners(0, signal);
      await Promise.all([trial.storm(() => workload.run(signal)), trial.nemesis.run(plan, signal)]);
      const rest = await trial.rest();
      if (storm === storms) await trial.windUp(rest);
    }
  });
}
