import { execSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { eventually, spawnCli, startTorpor, type Torpor, temporaryDirectory } from '#test-harness';

const up = (data, ...args) => spawnCli(['up', '--data', data, '--port', '0', ...args]).ended;

const procFile = (pid, name) => {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'utf8');
  } catch {
    return '';
  }
};
const isAlive = (pid) => /^State:\s+[^Z\s]/m.test(procFile(pid, 'status'));
const pidsOf = (torpor: Torpor) => [...new Set(Object.values(torpor.connection().pids).flat())];
const processesNaming = (text) =>
  readdirSync('/proc').filter((pid) => /^\d+$/.test(pid) && procFile(pid, 'cmdline').includes(text));

function pasteCurlLine(torpor: Torpor) {
  const line = String(/curl .*/.exec(torpor.output()));
  return JSON.parse(execSync(line, { encoding: 'utf8', stdio: 'pipe', timeout: 60_000 }));
}

async function withListener(onConnection, work) {
  const server = createServer(onConnection);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  await work((server.address() as AddressInfo).port).finally(() => server.close());
}

function expectOneLine(result, pattern) {
  expect(result).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(/^error: .*\n$/) });
  expect(result.stderr).toMatch(pattern);
}

describe('torpor up refuses, before it starts anything,', () => {
  it('a port in use', () =>
    withListener(undefined, async (port) => {
      const data = temporaryDirectory();
      expectOneLine(await up(data, '--port', String(port)), `Port ${port} (gRPC) is in use`);
      expect(readdirSync(data)).toEqual(['lock']);
    }));

  it('a server that is too old', () => {
    function greetAsOldNats(socket) {
      socket.on('error', () => {});
      socket.write(`INFO ${JSON.stringify({ version: '2.9.10', jetstream: true, proto: 1 })}\r\n`);
      socket.on('data', (data) => data.includes('PING') && socket.write('PONG\r\n'));
    }
    return withListener(greetAsOldNats, async (port) => {
      const data = temporaryDirectory();
      const result = await up(data, '--nats-url', `nats://user:hunter2@127.0.0.1:${port}`);
      expectOneLine(result, /is version 2\.9\.10, and Torpor needs 2\.10\.27 or newer/);
      expect(result.stderr).not.toContain('hunter2');
      expect(readdirSync(data)).toEqual(['lock']);
    });
  });

  it('a data directory that is a file', async () => {
    expectOneLine(await up(__filename), 'Choose another with --data');
  });

  it.each(['--port=65535', '--workers=two', '--slots=0', '--ingress-auth=maybe'])('%s', async (flag) => {
    expectOneLine(await up(temporaryDirectory(), flag), 'is invalid');
  });
});

describe('one data directory, over several runs', () => {
  const data = temporaryDirectory();
  const start = (...args) => startTorpor({ data, args: ['--workers', '1', ...args] });
  let torpor: Torpor;
  beforeAll(async () => {
    torpor = await start();
  });
  afterAll(() => torpor?.stop());

  it('prints a curl line that works as pasted', () => {
    expect(pasteCurlLine(torpor)).toEqual({ memory: 1, file: 1 });
  });

  it('keeps its secrets out of command lines, and from workers those that they do not need', () => {
    const { token, nats, postgres, redis, pids } = torpor.connection();
    const [natsPassword, ...others] = [nats, postgres, redis].map((url) => new URL(url).password);
    expect(statSync(join(data, 'connection.json')).mode & 0o777).toBe(0o600);
    expect([token, natsPassword, ...others].flatMap(processesNaming)).toEqual([]);
    const environment = procFile(pids.worker[0], 'environ');
    expect([token, natsPassword, ...others].filter((secret) => environment.includes(secret))).toEqual([]);
    expect(environment).toMatch(/TORPOR_NATS_URL=nats:\/\/worker\.worker-\d:/);
  });

  it('refuses a second launcher, and leaves the first alone', async () => {
    const before = torpor.connection();
    expectOneLine(await up(data), `already running on ${data} (pid ${torpor.pid})`);
    expect(torpor.connection()).toEqual(before);
  });

  it.each(['redis', 'postgres', 'nats', 'router'])('restarts %s on the same port', async (name) => {
    const { pids, ...addresses } = torpor.connection();
    process.kill(pids[name][0], 'SIGKILL');
    await eventually(async () => {
      const current = torpor.connection().pids[name];
      expect(current).not.toEqual(pids[name]);
      expect(current.filter(isAlive)).toHaveLength(1);
      expect(await torpor.cli('get', 'actors', '-a', 'demo')).toMatchObject({ code: 0 });
    });
    expect(torpor.connection()).toMatchObject(addresses);
  });

  it('leaves no process after Ctrl-C, however often it is pressed', async () => {
    const pids = pidsOf(torpor);
    process.kill(torpor.pid, 'SIGINT');
    await eventually(() => expect(torpor.output()).toContain('stopping'));
    expect(await torpor.stop()).toMatchObject({ code: 0 });
    expect(pids.filter(isAlive)).toEqual([]);
    expect(processesNaming(data)).toEqual([]);
    expect(existsSync(join(data, 'connection.json'))).toBe(false);
  });

  it('starts again after kill -9, with the same token and the demo as it was', async () => {
    torpor = await start();
    const [{ token }, pids] = [torpor.connection(), pidsOf(torpor)];
    // A stopped process cannot notice that its launcher is gone.
    process.kill(torpor.connection().pids.worker[0], 'SIGSTOP');
    await torpor.stop('SIGKILL');
    torpor = await start();
    expect(pids.filter(isAlive)).toEqual([]);
    expect(torpor.connection().token).toBe(token);
    expect(pasteCurlLine(torpor)).toEqual({ memory: 2, file: 2 });
  });
});

describe('a start that does not finish leaves no process', () => {
  it('when it is interrupted', async () => {
    const data = temporaryDirectory();
    const { child, ended } = spawnCli(['up', '--data', data, '--port', '0']);
    await eventually(() => expect(processesNaming(join(data, 'nats'))).not.toEqual([]));
    child.kill('SIGTERM');
    expect(await ended).toMatchObject({ code: 0, stdout: '' });
    expect(processesNaming(data)).toEqual([]);
  });
});
