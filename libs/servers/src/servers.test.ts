import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { connect } from 'nats';
import { Client } from 'pg';
import { eventually, startServers, type TestServers, temporaryDirectory } from '#test-harness';
import { ensureToolchain } from '#toolchain';
import { checkExistingServer, ManagedProcess, privateServer, reserveFreePort, serverNames } from './index.js';

async function query(url, sql) {
  const client = new Client(url);
  await client.connect();
  return client.query(sql).finally(() => client.end());
}

async function startZombie() {
  const parent = spawn('sh', ['-c', 'sleep 60 & echo $!; exec sleep 60']);
  const pid = Number(await once(parent.stdout, 'data'));
  await eventually(() => expect(readFileSync(`/proc/${parent.pid}/comm`, 'utf8')).toBe('sleep\n'));
  process.kill(pid, 'SIGKILL');
  await eventually(() => expect(readFileSync(`/proc/${pid}/status`, 'utf8')).toContain('zombie'));
  return { pid, end: () => parent.kill() };
}

describe('private servers', () => {
  let servers: TestServers;
  beforeAll(async () => {
    servers = await startServers();
  });
  afterAll(() => servers.stop());

  it.each(serverNames)('%s takes its password and no other', async (name) => {
    await checkExistingServer(name, servers[name]);
    const url = new URL(servers[name]);
    url.password = 'not-the-one';
    const { message } = await checkExistingServer(name, url.href).catch((error) => error);
    expect(message).toMatch(/^Cannot use .*(authorization|password)/i);
    expect(message).not.toContain('not-the-one');
  });

  it('refuses a URL of another kind', async () => {
    await expect(checkExistingServer('redis', servers.nats)).rejects.toThrow('must have the form redis://');
  });

  it('keeps JetStream data across a restart on the same URL, and takes 8 MB messages', async () => {
    const { host, username, password } = new URL(servers.nats);
    const open = () => connect({ servers: host, user: username, pass: password });
    const before = await open();
    expect(before.info?.max_payload).toBe(8 * 2 ** 20);
    await (await before.jetstream().views.kv('kept')).put('key', 'value');
    await before.close();
    await servers.restart('nats');
    const after = await open();
    const entry = await (await after.jetstream().views.kv('kept')).get('key');
    await after.close();
    expect(entry?.string()).toBe('value');
  });

  it('keeps nothing in Redis across a restart', async () => {
    const before = new Redis(servers.redis);
    await before.set('key', 'value');
    before.disconnect();
    await servers.restart('redis');
    const after = new Redis(servers.redis);
    expect(await after.get('key').finally(() => after.disconnect())).toBeNull();
  });

  it('creates a dropped database at the next start', async () => {
    await query(servers.postgres.replace(/torpor$/, 'postgres'), 'drop database torpor');
    await servers.restart('postgres');
    expect((await query(servers.postgres, 'select 1 as one')).rows).toEqual([{ one: 1 }]);
  });
});

describe('a PostgreSQL directory', () => {
  it('works below a closed directory with an awkward name, and is made anew only when unusable', async () => {
    const parent = temporaryDirectory();
    const awkward = join(parent, `it's a "b" c`);
    mkdirSync(awkward, { mode: 0o700 });
    symlinkSync(awkward, join(parent, 'link'));
    const directory = join(parent, 'link', 'postgres');
    const { postgres: program } = await ensureToolchain({ only: ['postgres'] });
    const { port, release } = await reserveFreePort();
    const server = privateServer('postgres', { program, directory, port });

    async function startsSoFar() {
      const running = new ManagedProcess('postgres', await server.prepare());
      try {
        await running.untilReady();
        await server.afterReady?.();
        expect(statSync(`/proc/${running.pid}`).uid).not.toBe(0);
        expect(readFileSync(`/proc/${running.pid}/cmdline`, 'utf8')).not.toContain(
          new URL(server.url).password,
        );
        await query(server.url, 'create table if not exists starts (); insert into starts default values');
        return (await query(server.url, 'select from starts')).rowCount;
      } finally {
        await running.stop();
      }
    }

    expect(await startsSoFar()).toBe(1);
    expect(await startsSoFar()).toBe(2);
    writeFileSync(join(directory, 'cluster/PG_VERSION'), '12\n');
    expect(await startsSoFar()).toBe(1);
    const zombie = await startZombie();
    writeFileSync(join(directory, 'cluster/postmaster.pid'), `${zombie.pid}\n`);
    expect(await startsSoFar().finally(zombie.end)).toBe(1);
    rmSync(directory, { recursive: true });
    expect(await startsSoFar()).toBe(1);
    expect(statSync(awkward).mode & 0o777).toBe(0o700);
    expect(statSync(join(directory, 'password')).mode & 0o777).toBe(0o600);
    release();
  });
});
