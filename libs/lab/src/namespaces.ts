import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { TorporError } from '#errors';
import { run } from '#toolchain';
import { lastDescendantOf } from './processes.js';

export type Argv = [string, ...string[]];

const isRoot = process.getuid?.() === 0;

/** Flags of unshare. Another user is root in a user namespace, and may build a network there. */
export const asRoot: string[] = isRoot ? [] : ['--map-root-user'];
/** Undoes `asRoot`: PostgreSQL refuses root, and a worker would count on root's powers. */
const asCaller = isRoot
  ? []
  : ['unshare', `--map-user=${process.getuid?.()}`, `--map-group=${process.getgid?.()}`];
const joinUsers = isRoot ? [] : ['--user', '--preserve-credentials'];

/** Flags of unshare. When the first process of these namespaces ends, the kernel kills all the others. */
export const ownProcesses: string[] = ['--pid', '--fork', '--kill-child', '--mount-proc'];

/** As a first process, the shell also reaps orphans while it waits. */
export const holdOpen: Argv = ['sh', '-c', '(echo ready; read _); exit'];

/** Only the children of a process can be in another process namespace. nsenter's own fork would stop when its child is frozen. */
const inChild = ['sh', '-c', '"$@"; exit', 'sh'];

export const toolEnvironment = (): NodeJS.ProcessEnv => ({ PATH: `${process.env.PATH}:/usr/sbin:/sbin` });

export const labFailure = (message: string): TorporError =>
  new TorporError({ code: 'UNAVAILABLE', reason: 'LAB_FAILED', message });

/** Namespaces that last until they are closed or this process ends, since their holder reads a pipe from it. */
export class Namespaces {
  private constructor(
    private readonly keeper: ChildProcessWithoutNullStreams,
    private readonly ended: Promise<unknown>,
    /** A process in them. */
    readonly pid: number,
  ) {}

  /** Takes a command that makes namespaces and runs `holdOpen` in them. */
  static async open([program, ...args]: Argv): Promise<Namespaces> {
    // Detached, so that Ctrl-C does not cut short what follows the holder's end.
    const keeper = spawn(program, args, { env: toolEnvironment(), detached: true });
    let complaint = '';
    keeper.stderr.on('data', (text) => {
      complaint = `${complaint}${text}`.slice(-1000);
    });
    keeper.stdin.on('error', () => {});
    const ended = new Promise((resolve) => keeper.once('close', resolve).once('error', resolve));
    await new Promise((resolve, reject) => {
      keeper.stdout.once('data', resolve);
      void ended.then(() => reject(labFailure(`Cannot make the lab's namespaces: ${complaint.trim()}`)));
    });
    return new Namespaces(keeper, ended, lastDescendantOf(Number(keeper.pid)));
  }

  /** The start of a command line that runs a program in them as root. The process forks, and the child runs it. */
  get enter(): Argv {
    return [
      'nsenter',
      `--target=${this.pid}`,
      ...joinUsers,
      '--net',
      '--pid',
      '--mount',
      '--no-fork',
      ...inChild,
    ];
  }

  /** Like `enter`, as the user who started the lab. */
  get enterAsCaller(): Argv {
    return [...this.enter, ...asCaller];
  }

  /** Runs ip or nft on their network. Process ids mean there what they mean here. */
  async configure(...command: Argv): Promise<void> {
    const args = [`--target=${this.pid}`, ...joinUsers, '--net', ...command];
    await run('nsenter', args, { env: toolEnvironment() }, command[0]);
  }

  async close(): Promise<void> {
    this.keeper.stdin.end();
    await this.ended;
  }
}
