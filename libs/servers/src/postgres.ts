import { chmod, chown, mkdir, realpath, rename, rm, stat } from 'node:fs/promises';
import { userInfo } from 'node:os';
import { dirname, join } from 'node:path';
import type { Client } from 'pg';
import { isSystemError } from '#errors';
import { postgresConnection } from '#tls';
import { type Program, run } from '#toolchain';
import { newSecret, readIfPresent, writeCertificate, writePrivateFile } from './private-files.js';
import { connectTimeoutMs, type ServerKind, type ServerTls, serverEnvironment } from './server-kind.js';
import { unprivileged, unprivilegedOwner } from './unprivileged.js';

const undefinedDatabase = '3D000';

const settings = [
  'listen_addresses=127.0.0.1',
  'unix_socket_directories=',
  'max_connections=200',
  'jit=off',
  // A crash may lose the last commits, checkpoint and all, and the log then supplies them again.
  'synchronous_commit=off',
];

/** PostgreSQL takes a killed predecessor for a live one until it is reaped, which some inits never do. */
function isHeldByZombie(cluster: string): boolean {
  const pid = readIfPresent(join(cluster, 'postmaster.pid'))?.match(/^\d+/)?.[0];
  return pid !== undefined && /^State:\s+Z/m.test(readIfPresent(`/proc/${pid}/status`) ?? '');
}

async function isUsable(directory: string, program: Program, password: string): Promise<boolean> {
  const cluster = join(directory, 'cluster');
  return (
    readIfPresent(join(directory, 'password')) === password &&
    readIfPresent(join(cluster, 'PG_VERSION')) === program.version.split('.')[0] &&
    (await stat(cluster)).uid === unprivilegedOwner().uid &&
    !isHeldByZombie(cluster)
  );
}

function hasUserName(): boolean {
  try {
    return Boolean(userInfo().username);
  } catch {
    return false;
  }
}

/** The cluster holds only projections, so one that cannot be used as it is gets replaced. */
async function initialize(directory: string, program: Program, password: string): Promise<void> {
  const staging = join(directory, 'cluster.partial');
  const passwordFile = join(directory, 'password');
  for (const path of [join(directory, 'cluster'), staging]) await rm(path, { recursive: true, force: true });
  writePrivateFile(passwordFile, `${password}\n`);
  await mkdir(staging, { mode: 0o700 });
  await chmod(directory, 0o711);
  const { uid, gid } = unprivilegedOwner();
  for (const path of [staging, passwordFile]) await chown(path, uid, gid);

  const [wrapper, ...args] = unprivileged([directory, program.prefix]);
  // initdb insists on a name for its user, which a uid given to a container often lacks.
  if (!hasUserName()) args.push('unshare', '--map-user=nobody');
  args.push(join(dirname(program.path), 'initdb'), '--pgdata', staging, '--pwfile', passwordFile);
  args.push('--username=torpor', '--auth=scram-sha-256', '--encoding=UTF8', '--no-locale');
  await run(wrapper, args, { cwd: '/', env: { ...program.env, TZ: 'UTC' } }, 'initdb');
  await rename(staging, join(directory, 'cluster'));
}

async function tlsSettings(directory: string, tls: ServerTls): Promise<string[]> {
  const [cert, key] = writeCertificate(directory, tls);
  const rules = join(directory, 'tls-only.conf');
  writePrivateFile(rules, 'hostssl all all 127.0.0.1/32 scram-sha-256\n');
  const { uid, gid } = unprivilegedOwner();
  for (const path of [cert, key, rules]) await chown(path, uid, gid);
  return ['ssl=on', `ssl_cert_file=${cert}`, `ssl_key_file=${key}`, `hba_file=${rules}`];
}

async function connected<T>(url: URL, work: (client: Client) => Promise<T>): Promise<T> {
  const { Client } = await import('pg');
  const client = new Client({
    ...postgresConnection(url.href),
    connectionTimeoutMillis: connectTimeoutMs,
    query_timeout: 60_000,
  });
  // The query under way fails with the same error.
  client.on('error', () => {});
  try {
    await client.connect();
    return await work(client);
  } finally {
    await client.end();
  }
}

async function serverVersion(client: Client): Promise<string> {
  const { rows } = await client.query<{ server_version: string }>('show server_version');
  return rows[0]?.server_version.split(' ')[0] ?? '0';
}

/** Creates the URL's database if it is missing. */
async function inspect(url: URL): Promise<string> {
  try {
    return await connected(url, serverVersion);
  } catch (error) {
    if (!isSystemError(error, undefinedDatabase)) throw error;
  }
  const maintenance = new URL(url);
  maintenance.pathname = '/postgres';
  const database = decodeURIComponent(url.pathname.slice(1) || url.username);
  return connected(maintenance, async (client) => {
    await client.query(`create database ${client.escapeIdentifier(database)}`);
    return serverVersion(client);
  });
}

export const postgres: ServerKind = {
  schemes: ['postgres:', 'postgresql:'],
  inspect,

  create({ program, directory: given, port, tls }) {
    const password = readIfPresent(join(given, 'password')) || newSecret();
    const query = tls ? `?sslmode=verify-full&sslrootcert=${encodeURIComponent(tls.caFile)}` : '';
    const url = `postgres://torpor:${password}@127.0.0.1:${port}/torpor${query}`;
    return {
      name: 'postgres',
      url,
      async prepare() {
        await mkdir(given, { recursive: true, mode: 0o700 });
        const directory = await realpath(given);
        if (!(await isUsable(directory, program, password))) await initialize(directory, program, password);
        const args = ['-D', join(directory, 'cluster'), '-p', String(port)];
        const all = [...settings, ...(tls ? await tlsSettings(directory, tls) : [])];
        args.push(...all.flatMap((setting) => ['-c', setting]));
        return {
          argv: [...unprivileged([directory, program.prefix]), program.path, ...args],
          cwd: '/',
          env: serverEnvironment(program),
          readyLine: /ready to accept connections/,
          // SIGTERM would wait for every client to leave.
          stopSignal: 'SIGINT',
        };
      },
      async afterReady() {
        await inspect(new URL(url));
      },
    };
  },
};
