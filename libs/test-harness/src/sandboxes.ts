import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readlinkSync, rmSync, symlinkSync } from 'node:fs';
import { request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import {
  type Command,
  type ContainerSpec,
  createGvisorDriver,
  type Runtime,
  type Sandbox,
  type SandboxDriver,
  type SandboxSpec,
} from '#sandbox';
import { ensureToolchain } from '#toolchain';
import { eventually } from './eventually.js';
import { processesNaming } from './host-processes.js';

/** Boots real sandboxes for the tests of one file, and destroys them after each. */
export function useSandboxes() {
  const live: Sandbox[] = [];
  const keep = (sandbox: Sandbox) => {
    live.push(sandbox);
    return sandbox;
  };
  const bench = {
    root: '',
    stateDirectory: '',
    runtime: {} as Runtime,
    driver: {} as SandboxDriver,
    directory: () => mkdtempSync(join(bench.root, 'd ')),

    /** Its image is empty, but for links into this machine's /usr, which is mounted read-only. */
    container(args: string[], more: Partial<ContainerSpec> = {}): ContainerSpec {
      const mounts = [
        { source: '/usr', destination: '/usr', readonly: true },
        { source: process.execPath, destination: '/opt/node', readonly: true },
        ...(more.mounts ?? []),
      ];
      const defaults = { name: 'main', env: ['PATH=/opt:/usr/bin'], cwd: '/', user: { uid: 0, gid: 0 } };
      return {
        ...defaults,
        rootfs: join(bench.root, 'rootfs'),
        args,
        capabilities: [],
        limits: {},
        ...more,
        mounts,
      };
    },
    spec: (...containers: ContainerSpec[]): SandboxSpec => ({ hostname: 'actor', containers, limits: {} }),
    boot: async (spec: SandboxSpec) => keep(await bench.driver.boot(spec, bench.runtime)),
    restore: async (spec: SandboxSpec, from: string) =>
      keep(await bench.driver.restore(spec, bench.runtime, from)),

    async save(sandbox: Sandbox) {
      const checkpoint = bench.directory();
      await sandbox.checkpoint(checkpoint);
      await sandbox.destroy();
      return checkpoint;
    },
    sleepAndWake: async (sandbox: Sandbox, spec: SandboxSpec) =>
      bench.restore(spec, await bench.save(sandbox)),

    /** The host's processes that name a path below this bench. */
    processes: () => processesNaming(bench.root).map(({ pid, args }) => ({ pid, name: args[0] })),
  };

  beforeAll(async () => {
    bench.root = mkdtempSync(join(tmpdir(), 'torpor-sandbox-'));
    mkdirSync(join(bench.root, 'rootfs'));
    for (const name of readdirSync('/').filter((entry) => /^(bin|lib|lib64)$/.test(entry)))
      symlinkSync(readlinkSync(`/${name}`), join(bench.root, 'rootfs', name));
    const { runsc, relay } = await ensureToolchain();
    bench.runtime = { runsc, relay };
    // Too long for a Unix socket's path, and awkward for a shell.
    bench.stateDirectory = join(bench.root, `it's a ${'long '.repeat(25)}path`);
    bench.driver = await createGvisorDriver(bench);
  });
  afterEach(() => Promise.all(live.splice(0).map((sandbox) => sandbox.destroy())));
  afterAll(() => rmSync(bench.root, { recursive: true, force: true }));
  return bench;
}

export const untilListening = (sandbox: Sandbox, port = 80) =>
  eventually(async () => {
    (await sandbox.connect(port)).destroy();
  });

/** One HTTP request on a connection of its own. */
export async function httpGet(sandbox: Sandbox, path = '/', port = 80): Promise<string> {
  const connection = await sandbox.connect(port);
  return new Promise((resolve, reject) => {
    request({ path, createConnection: () => connection }, (response) => resolve(text(response)))
      .on('error', reject)
      .end();
  });
}

/** Runs a shell script to its end. */
export async function runScript(
  sandbox: Sandbox,
  script: string,
  options: Partial<Command> & { container?: string } = {},
) {
  const command = await sandbox.spawn(options.container ?? 'main', {
    args: ['sh', '-c', script],
    ...options,
  });
  const read = async (stream?: NodeJS.ReadableStream) => {
    let all = '';
    stream?.on('data', (bytes) => {
      all += bytes;
    });
    if (stream) await once(stream, 'end');
    return all;
  };
  command.stdio.end();
  const [stdout, stderr, code] = await Promise.all([
    read(command.stdio),
    read(command.stderr),
    command.exited,
  ]);
  command.stdio.destroy();
  return { stdout, stderr, code };
}

/** Counts requests to / in memory. */
export const nodeCounter = (port = 80, host = '::') => [
  'node',
  '-e',
  `let n = 0; require('http').createServer((_, res) => res.end(String(++n))).listen(${port}, '${host}')`,
];

export const pythonCounter = (port = 80) => [
  'python3',
  '-c',
  `import http.server, itertools
count = itertools.count(1)
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.end_headers(); self.wfile.write(b'%d' % next(count))
http.server.ThreadingHTTPServer(('', ${port}), Handler).serve_forever()`,
];
