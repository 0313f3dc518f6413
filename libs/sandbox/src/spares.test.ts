import fs from 'node:fs';
import { join } from 'node:path';
import {
  eventually,
  killRunscProcess,
  readySpare,
  runScript,
  runscProcessesOf,
  useSandboxes,
} from '#test-harness';
import { createGvisorDriver, type Limits, type Mount, type Sandbox } from './index.js';

const bench = useSandboxes();
const spares = () => fs.readdirSync(join(bench.stateDirectory, 'spares'));
const failures: unknown[] = [];
let checkpoint: string;
let shared: string;

function specWith(files: Record<string, string> = {}, limits: Limits = {}) {
  const data = bench.directory();
  for (const [name, content] of Object.entries(files)) fs.writeFileSync(join(data, name), content);
  const mounts: Mount[] = [
    { source: data, destination: '/data', readonly: false, exclusive: true },
    { source: data, destination: '/again', readonly: true, exclusive: true },
    { source: shared, destination: '/shared', readonly: true },
  ];
  const main = bench.container(['sleep', 'infinity'], { mounts });
  const side = bench.container(['sleep', 'infinity'], { mounts, name: 'side' });
  return { ...bench.spec(main, side), limits, data };
}

const printed = async (sandbox: Sandbox, script: string, container?: string) =>
  (await runScript(sandbox, script, { container })).stdout;

const newSpare = (...known: string[]) => readySpare(bench.stateDirectory, known);

async function stockOne(limits?: Limits) {
  await (await bench.restore(specWith({}, limits), checkpoint)).destroy();
  return newSpare();
}

beforeAll(async () => {
  shared = bench.directory();
  checkpoint = await bench.save(await bench.boot(specWith()));
});
beforeEach(async () => {
  bench.driver = await createGvisorDriver({ ...bench, spares: 2, onSpareFailure: (e) => failures.push(e) });
});
afterEach(async () => {
  const ids = spares();
  await bench.driver.close();
  expect([...spares(), ...ids.flatMap(runscProcessesOf), ...failures]).toEqual([]);
});

it("gives a spare one actor's files and limits, and the next actor nothing of them", async () => {
  const limits = { memoryBytes: 2 ** 27 };
  const id = await stockOne(limits);
  const spec = specWith({ secret: 'mine' }, limits);
  fs.writeFileSync(Buffer.concat([Buffer.from(`${spec.data}/`), Buffer.from([0xff])]), '!');
  fs.chmodSync(spec.data, 0o1751);
  fs.utimesSync(spec.data, 1000, 1000);

  const sandbox = await bench.restore(spec, checkpoint);
  expect(sandbox.id).toBe(id);
  expect(fs.statSync(spec.data)).toMatchObject({ mode: 0o41751, mtimeMs: 1_000_000 });
  expect(await printed(sandbox, 'cat /again/*; echo -n written > /data/new')).toBe('mine!');
  expect(await printed(sandbox, 'cat /data/new', 'side')).toBe('written');
  expect(fs.readFileSync(join(spec.data, 'new'), 'utf8')).toBe('written');

  const nextId = await newSpare();
  const other = await bench.restore(specWith({}, limits), await bench.save(sandbox));
  expect(other.id).toBe(nextId);
  expect(await printed(other, 'ls -A /data; echo end')).toBe('end\n');
  if (bench.driver.limitsWarning) return;
  await other.spawn('main', { args: ['python3', '-c', 'hog = b"x" * 2**29'] });
  expect(await other.ended).toMatchObject({ cause: 'out-of-memory', detail: '128 MiB' });
});

it('uses none that was made for other limits or a replaced directory, and keeps the newest two', async () => {
  const first = await stockOne();
  expect((await bench.restore(specWith({}, { cpuMillis: 900 }), checkpoint)).id).not.toBe(first);
  const second = await newSpare(first);

  fs.rmSync(shared, { recursive: true });
  fs.mkdirSync(shared);
  fs.writeFileSync(join(shared, 'file'), 'current');
  expect(await printed(await bench.restore(specWith(), checkpoint), 'cat /shared/file')).toBe('current');
  const third = await newSpare(first, second);
  expect(spares().sort()).toEqual([second, third].sort());
  expect(runscProcessesOf(first)).toEqual([]);
});

it('passes over one that has died, and says so when one fails in use', async () => {
  const dead = await stockOne();
  await killRunscProcess(dead, 'runsc-sandbox');
  await eventually(() =>
    expect(runscProcessesOf(dead).map(({ args }) => args[0])).not.toContain('runsc-gofer'),
  );
  expect((await bench.restore(specWith(), checkpoint)).id).not.toBe(dead);

  const maimed = await newSpare(dead);
  await killRunscProcess(maimed, 'runsc-gofer');
  await expect(bench.restore(specWith(), checkpoint)).rejects.toMatchObject({ reason: 'SPARE_FAILED' });
  expect([...runscProcessesOf(dead), ...runscProcessesOf(maimed)]).toEqual([]);
  expect(await printed(await bench.restore(specWith({ a: 'kept' }), checkpoint), 'cat /data/a')).toBe('kept');
});

it('stands still, and is destroyed as a leftover by the next driver', async () => {
  const id = await stockOne({ cpuMillis: 900 });
  const kernel = runscProcessesOf(id).find(({ args }) => args[0] === 'runsc-sandbox');
  await eventually(() => expect(fs.readFileSync(`/proc/${kernel?.pid}/status`, 'utf8')).toContain('stopped'));
  await (await createGvisorDriver(bench)).destroyLeftovers();
  expect([...spares(), ...runscProcessesOf(id)]).toEqual([]);
});
