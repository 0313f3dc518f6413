import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { endsWithin } from '#concurrency';
import { type Connection, readConnection } from '#sdk';
import { packageRoot } from '#toolchain';
import { inheritedEnvironment } from './inherited-environment.js';

type Printed = { stdout: string; stderr: string };

export type CliResult = Printed & { code: number | null };

export type CliRun = {
  child: ChildProcessByStdio<null, Readable, Readable>;
  printed: Printed;
  ended: Promise<CliResult>;
};

export type TorporOptions = {
  data: string;
  args?: string[];
  env?: NodeJS.ProcessEnv;
  readyWithinMs?: number;
};

export type Torpor = {
  data: string;
  /** The launcher's. */
  pid: number;
  /** Reads connection.json afresh. */
  connection(): Connection;
  /** All that the launcher has printed so far. */
  output(): string;
  cli(...args: string[]): Promise<CliResult>;
  /** Signals the launcher, by default as Ctrl-C does, and waits for its end. Safe to repeat. */
  stop(signal?: NodeJS.Signals): Promise<CliResult>;
};

/** Starts the built CLI. The kernel signals it if this process dies, so that a failed run leaves nothing. */
export function spawnCli(args: string[], env: NodeJS.ProcessEnv = {}): CliRun {
  const cli = join(packageRoot(), 'dist/apps/cli/src/main.js');
  const child = spawn('setpriv', ['--pdeathsig', 'TERM', process.execPath, cli, ...args], {
    env: { ...inheritedEnvironment(), ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const printed = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].setEncoding('utf8').on('data', (text: string) => {
      printed[stream] += text;
    });
  }
  const ended = new Promise<CliResult>((resolve, reject) => {
    child.on('error', reject).on('close', (code) => resolve({ code, ...printed }));
  });
  return { child, printed, ended };
}

/** Runs `torpor up` on free ports, and waits until it is ready. */
export async function runTorpor(options: TorporOptions): Promise<Torpor> {
  const { data, args = [], readyWithinMs = 110_000 } = options;
  // No name server, so that no egress rule can lead outside.
  const env = { TORPOR_DATA: data, TORPOR_EGRESS_RESOLVERS: 'none', ...options.env };
  const { child, printed, ended } = spawnCli(['up', '--data', data, '--port', '0', ...args], env);
  const output = (): string => printed.stderr + printed.stdout;
  function stop(signal: NodeJS.Signals = 'SIGINT'): Promise<CliResult> {
    child.kill(signal);
    return ended;
  }
  function connection(): Connection {
    const current = readConnection(data);
    if (!current) throw new Error(`Torpor is not running in ${data}:\n${output()}`);
    return current;
  }

  // The summary, and not connection.json, which a killed run leaves behind.
  const isReady = (): boolean => printed.stdout.includes('Torpor is running');
  const ready = new Promise<void>((resolve) => child.stdout.on('data', () => isReady() && resolve()));
  await endsWithin(Promise.race([ready, ended]), readyWithinMs);
  if (!isReady()) {
    await stop();
    throw new Error(`torpor up did not become ready:\n${output()}`);
  }
  const cli = (...cliArgs: string[]): Promise<CliResult> => spawnCli(cliArgs, env).ended;
  return { data, pid: Number(child.pid), connection, output, cli, stop };
}
