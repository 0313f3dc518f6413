import { constants, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually, temporaryDirectory } from '#test-harness';
import { type HostProgram, runHostProgram } from './host-program.js';

const run = (script: string, options: Partial<HostProgram> = {}) =>
  runHostProgram({ title: 'sh', command: ['sh', '-c', script], timeoutMs: 60_000, ...options });

/** Starts a program that waits for ever, and gives its process id and its parent's. */
async function startWaiting(options?: Partial<HostProgram>) {
  const cwd = temporaryDirectory();
  const ended = run('echo $$ $PPID > new && mv new pids && exec sleep infinity', { cwd, ...options });
  ended.catch(() => {});
  const pids = await eventually(() => readFileSync(join(cwd, 'pids'), 'utf8'));
  const [pid = 0, parent = 0] = pids.split(' ').map(Number);
  return { ended, pid, parent };
}

it('runs a program with its variables and files, and not as a fork of this process', async () => {
  expect(await run('echo -n $WORD', { env: { WORD: 'said', PATH: process.env.PATH } })).toBe('said');
  expect(Number(await run('echo $PPID'))).not.toBe(process.pid);

  const [input, output] = [join(temporaryDirectory(), 'in'), join(temporaryDirectory(), 'out')];
  writeFileSync(input, 'text');
  const written = { path: output, flags: constants.O_WRONLY | constants.O_CREAT };
  await run('cat', { stdio: [{ path: input, flags: constants.O_RDONLY }, written, written] });
  expect(readFileSync(output, 'utf8')).toBe('text');
});

it('says why a program failed or could not start', async () => {
  const missing = { path: '/no/such/file', flags: constants.O_RDONLY };
  await expect(run('echo because >&2; exit 1')).rejects.toThrow('sh failed: because');
  await expect(run('exit 3')).rejects.toThrow('it ended with 3');
  await expect(run('', { command: ['/no/such/program'] })).rejects.toThrow('ENOENT');
  await expect(run('', { stdio: [missing, missing, missing] })).rejects.toThrow('/no/such/file');
});

it('kills one that is aborted or overdue', async () => {
  const stop = new AbortController();
  const { ended, pid } = await startWaiting({ signal: stop.signal });
  stop.abort(new Error('enough'));
  await expect(ended).rejects.toThrow('enough');
  expect(existsSync(`/proc/${pid}`)).toBe(false);
  await expect(run('exec sleep infinity', { timeoutMs: 50 })).rejects.toMatchObject({
    reason: 'SANDBOX_RUNTIME_HUNG',
  });
});

it('fails and ends its programs when the spawner dies, and starts another for the next', async () => {
  const { ended, pid, parent } = await startWaiting();
  // Its answer comes behind the notice that the first has started.
  await run('true');
  process.kill(parent, 'SIGKILL');
  await expect(ended).rejects.toThrow('the process that starts programs was lost');
  await eventually(() => expect(existsSync(`/proc/${pid}`)).toBe(false));
  expect(await run('echo -n again')).toBe('again');
});
