import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Bus, Nats } from '#messaging';
import { packageRoot } from '#toolchain';
import { eventually } from './eventually.js';
import { type Installation, ref } from './installation.js';

/** Runs `during` while the processes stand still. */
export async function whileStopped<Result>(pids: number[], during: () => Promise<Result>) {
  for (const pid of pids) process.kill(pid, 'SIGSTOP');
  try {
    return await during();
  } finally {
    for (const pid of pids) process.kill(pid, 'SIGCONT');
  }
}

/** The workers and services of an installation, for tests that make them fail. */
export function processesOf(site: Installation) {
  const environmentOf = (pid: number): NodeJS.ProcessEnv =>
    Object.fromEntries(
      readFileSync(`/proc/${pid}/environ`, 'utf8')
        .split('\0')
        .filter((entry) => entry && !entry.startsWith('NODE_CHANNEL'))
        .map((entry) => entry.split(/=(.*)/s)),
    );
  const pidOf = (name: string) => {
    const { pids } = site.torpor.connection();
    const pid =
      pids[name]?.[0] ?? pids.worker?.find((each) => environmentOf(each).TORPOR_WORKER_NAME === name);
    if (!pid) throw new Error(`${name} is not running.`);
    return pid;
  };
  const commitsOf = (worker: string) => site.commitsOf('worker', { atespace: '', name: worker });

  return {
    pidOf,
    workerOf: async (actor: string) =>
      `${(await site.getActor(actor)).status?.workerAssignment?.worker?.name}`,
    crashOf: async (actor: string) => {
      await site.untilState(actor, 'CRASHED');
      return (await site.getActor(actor)).status?.crash?.message;
    },
    leaseOf: async (worker: string) => (await commitsOf(worker)).at(-1).state?.lease,

    createActorOn: (worker: string, name: string, template = 'workbench') =>
      site.api.control.createActor({
        actor: {
          metadata: ref(name),
          actorTemplate: ref(template),
          workerSelector: { matchLabels: { 'torpor/worker': worker } },
        },
      }),

    /** Ends a worker, and keeps the launcher from starting it again until `during` is over. */
    whileDown<Result>(worker: string, signal: NodeJS.Signals, during: () => Promise<Result>) {
      const pid = pidOf(worker);
      return whileStopped([site.torpor.pid], async () => {
        process.kill(pid, signal);
        await eventually(() =>
          expect(readFileSync(`/proc/${pid}/status`, 'utf8')).toMatch(/zombie.*Threads:\t1\n/s),
        );
        return during();
      });
    },

    /** Starts one more process of an app, with the variables of one that runs. */
    spawnLike(app: string, model: string, variables: NodeJS.ProcessEnv = {}, wrapper: string[] = []) {
      const main = join(packageRoot(), 'dist/apps', app, 'src/main.js');
      const child = spawn('setpriv', ['--pdeathsig', 'TERM', ...wrapper, process.execPath, main], {
        env: {
          ...environmentOf(pidOf(model)),
          TORPOR_OPERATIONS_PORT: '0',
          TORPOR_LOG_LEVEL: 'info',
          ...variables,
        },
        stdio: ['ignore', 'pipe', 'pipe'],
      });
      let printed = '';
      for (const stream of [child.stdout, child.stderr])
        stream.on('data', (text) => {
          printed += text;
        });
      const ended = once(child, 'close').then(([code]) => ({ code, printed }));
      const ready = () => eventually(() => expect(printed).toContain('"Ready"'));
      const stop = () => {
        child.kill('SIGTERM');
        return ended;
      };
      return { pid: Number(child.pid), ended, ready, stop };
    },

    /** The status and body of a process's readiness page. */
    async readinessOf(name: string) {
      const answer = await fetch(
        `http://127.0.0.1:${environmentOf(pidOf(name)).TORPOR_OPERATIONS_PORT}/readyz`,
      );
      return { status: answer.status, body: await answer.text() };
    },

    /** Calls services as another service would. */
    async withBus<Result>(use: (bus: Bus) => Promise<Result>) {
      const nats = await Nats.connect(site.torpor.connection().nats);
      return use(new Bus(nats)).finally(() => nats.connection.close());
    },
  };
}
