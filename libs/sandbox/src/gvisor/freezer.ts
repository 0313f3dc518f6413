import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import { addAbortSignal } from 'node:stream';
import { watchdog } from '../watchdog.js';
import { programFailed, programHung } from './host/program-failures.js';
import { containerIdOf, type Runsc, runscRoot } from './runsc.js';

const maxAnswerLength = 64 * 1024;

/** Goes through a descriptor of the directory, whose own path may be too long for a socket. */
async function connectBelow(directory: string, name: string): Promise<Socket> {
  const handle = await open(directory, 'r');
  try {
    const socket = connect(`/proc/self/fd/${handle.fd}/${name}`);
    await once(socket, 'connect');
    return socket;
  } finally {
    await handle.close();
  }
}

function parseAnswer(text: string): { success?: unknown } | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

const states = ['thawed', 'changing', 'frozen-by-socket', 'frozen-by-command'] as const;
type State = (typeof states)[number];

/**
 * Pauses a sandbox's kernel. Its control socket does that in a tenth of the time of `runsc pause`, but is
 * no public interface, so the command is the fallback. Calls must not overlap: the kernel counts pauses,
 * and dies of a resume too many. It cannot be asked either, so the state is kept on disk for an adopter.
 */
export class Freezer {
  private state: State = 'thawed';
  private readonly stateFile: string;
  private readonly containerId: string;

  private constructor(private readonly runsc: Runsc) {
    this.stateFile = join(runsc.setup.directory, 'freezer');
    this.containerId = containerIdOf(runsc.setup.id, 0);
  }

  static ofNewSandbox(runsc: Runsc): Freezer {
    const freezer = new Freezer(runsc);
    writeFileSync(freezer.stateFile, String(states.indexOf('thawed')));
    return freezer;
  }

  static ofAdoptedSandbox(runsc: Runsc): Freezer {
    const freezer = new Freezer(runsc);
    freezer.state = states[Number(readFileSync(freezer.stateFile, 'utf8'))] ?? 'changing';
    return freezer;
  }

  /** Undefined if the last call has no known outcome. */
  get isFrozen(): boolean | undefined {
    return this.state === 'changing' ? undefined : this.state !== 'thawed';
  }

  /** Ends that doubt, for a caller who has seen whether the sandbox runs. */
  observe({ frozen }: { frozen: boolean }): void {
    this.enter(frozen ? 'frozen-by-socket' : 'thawed');
  }

  async freeze(): Promise<void> {
    if (this.isFrozen) return;
    await this.change(async () => {
      if (await this.call('Pause')) return 'frozen-by-socket';
      await this.runsc.pause(this.containerId);
      return 'frozen-by-command';
    });
  }

  async thaw(): Promise<void> {
    if (!this.isFrozen) return;
    const byCommand = this.state === 'frozen-by-command';
    await this.change(async () => {
      if (byCommand) await this.runsc.resume(this.containerId);
      else if (!(await this.call('Resume')))
        throw programFailed('Thawing the sandbox', 'its control socket is gone or refused.');
      return 'thawed';
    });
  }

  private async change(action: () => Promise<State>): Promise<void> {
    let outcome = this.state;
    this.enter('changing');
    try {
      outcome = await action();
    } finally {
      this.enter(outcome);
    }
  }

  private enter(state: State): void {
    this.state = state;
    try {
      // One byte in place, which needs no room on the disk.
      writeFileSync(this.stateFile, String(states.indexOf(state)), { flag: 'r+' });
    } catch {
      // A request must not fail for this. At worst an adopter finds the sandbox dead or silent, and ends it.
    }
  }

  /** False means that nothing was done. An unknown outcome throws. */
  private async call(method: string): Promise<boolean> {
    const { directory, id, timeoutMs, signal } = this.runsc.setup;
    const root = join(directory, runscRoot(id));
    const socket = await connectBelow(root, `runsc-${this.containerId}.sock`).catch(() => undefined);
    if (!socket) return false;
    const title = `The sandbox's ${method} call`;
    addAbortSignal(signal, socket);
    const timer = watchdog(timeoutMs, () => socket.destroy(programHung(title, timeoutMs)));
    socket.once('close', timer.cancel);
    socket.write(JSON.stringify({ method: `containerManager.${method}`, arg: null }));
    let text = '';
    for await (const chunk of socket) {
      text += chunk;
      const answer = parseAnswer(text);
      if (answer) return answer.success === true;
      if (text.length > maxAnswerLength) break;
    }
    throw programFailed(title, 'it gave no answer.');
  }
}
