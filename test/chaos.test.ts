import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { present } from '#domain';
import { ActorState } from '#sdk';
import { type CliResult, describeWithLab, eventually, temporaryDirectory } from '#test-harness';
import { packageRoot } from '#toolchain';
import { probeTemplate, ref } from '../apps/chaos/src/clients/operations.js';
import type { Operation } from '../apps/chaos/src/history/records.js';
import { Recorder } from '../apps/chaos/src/history/run-directory.js';
import { Trial } from '../apps/chaos/src/trial.js';

/** A bound on a hang: a rest alone may take three minutes. */
const runLimitMs = 600_000;

const chaos = (...args: string[]) =>
  new Promise<CliResult>((resolve) => {
    const command = [process.execPath, join(packageRoot(), 'dist/apps/chaos/src/main.js'), ...args];
    const child = execFile('setpriv', ['--pdeathsig', 'TERM', ...command], (_, stdout, stderr) =>
      resolve({ code: child.exitCode, stdout, stderr }),
    );
  });

/** Has an actor hold an answer back while its worker is cut off, and asks for it once the actor runs elsewhere. */
async function answerAfterRecovery({ api, lab, operations }: Trial, index: number) {
  const worker = present(lab.workers[index]);
  const name = `from-${worker.name}`;
  const on = (workerName: string) => ({ matchLabels: { 'torpor/worker': workerName } });
  await api.control.createActor({
    actor: { metadata: ref(name), actorTemplate: probeTemplate, workerSelector: on(worker.name) },
  });
  await api.control.resumeActor({ actor: ref(name) });
  async function recoverElsewhere() {
    await worker.cutOff('control');
    await eventually(async () => {
      const { metadata, status } = await api.control.getActor({ actor: ref(name) });
      expect(status?.state).toBe(ActorState.CRASHED);
      await api.control.updateActor({
        actor: { metadata, actorTemplate: probeTemplate, workerSelector: on('worker-2') },
      });
    });
    await eventually(async () =>
      expect(await operations.perform({ verb: 'call', name })).toMatchObject({ outcome: 'ok' }),
    );
  }
  return new Promise<{ oldCall: Promise<Operation> }>((resolve, reject) => {
    const meanwhile = () => recoverElsewhere().then(() => resolve({ oldCall }), reject);
    const oldCall: Promise<Operation> = operations.perform({
      verb: 'call',
      name,
      meanwhile,
      patienceMs: runLimitMs,
    });
    oldCall.then(
      (call) =>
        call.reason &&
        !worker.cutFrom &&
        reject(new Error(`The probe did not take the call: ${call.message}`)),
    );
  });
}

describeWithLab('a chaos run', () => {
  it(
    'finds every promise kept, and gives the same verdict from its records',
    async () => {
      const out = temporaryDirectory();
      const run = await chaos('--seed', '1', '--minutes', '0.4', '--out', out);
      expect(run).toEqual(expect.objectContaining({ code: 0 }));
      expect(run.stdout.match(/: kept$/gm)).toHaveLength(6);
      expect(readFileSync(join(out, 'members/worker-0.log'), 'utf8')).not.toBe('');
      expect(await chaos('--check', out)).toEqual({ code: 0, stdout: run.stdout, stderr: '' });
    },
    runLimitMs,
  );

  it(
    'finds promise 2 broken by a worker without fencing, and not by one with it',
    async () => {
      const recorder = new Recorder(temporaryDirectory());
      const workerEnv = {
        NODE_OPTIONS: `--require "${join(packageRoot(), 'test/programs/unfence-worker-0.js')}"`,
      };
      await Trial.conduct({ seed: 0, recorder, workerEnv, say: () => {} }, async (trial) => {
        const [unfenced, fenced] = await Promise.all(
          [0, 1].map((index) => answerAfterRecovery(trial, index)),
        );
        expect(await unfenced?.oldCall).toMatchObject({ outcome: 'ok' });
        // A fenced copy is frozen until its worker learns what has become of the lease.
        await trial.lab.heal();
        expect(await fenced?.oldCall).toMatchObject({ outcome: 'unknown' });
      });

      const { code, stdout } = await chaos('--check', recorder.directory);
      expect(stdout.match(/^.*BROKEN.*\n.*/gm)).toEqual([
        expect.stringMatching(
          /^2\. .*\(1\)\n +Call \d+ to from-worker-0 was answered by epoch 1 .* had ended it/,
        ),
      ]);
      expect(code).toBe(1);
    },
    runLimitMs,
  );
});

it.each([
  [['--seed', 'x'], 'Give a whole number'],
  [['--minutes', '0'], 'Give a number from 0.1 to 240'],
  [['--check', '/nowhere'], 'There is no /nowhere/history.jsonl'],
  [['--check', '.', '--seed', '1'], 'cannot be used with'],
])('refuses %j', async (args, advice) => {
  expect(await chaos(...args)).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(advice) });
});

it('refuses the records of a later format', async () => {
  const directory = temporaryDirectory();
  writeFileSync(join(directory, 'history.jsonl'), '{"type":"run","version":2,"seed":1,"boundMs":1}\n');
  expect(await chaos('--check', directory)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/Line 1 .* not in format 1/),
  });
});
