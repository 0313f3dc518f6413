import { once } from 'node:events';
import { open } from 'node:fs/promises';
import { connect, type Socket } from 'node:net';
import { addAbortSignal } from 'node:stream';
import { programFailed } from './host-program.js';
import type { Runsc } from './runsc.js';

const timeoutMs = 30_000;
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

/**
 * Pauses a sandbox's kernel. Its control socket does that in a tenth of the time of `runsc pause`, but is
 * no public interface, so the command is the fallback. Calls must not overlap: the kernel counts pauses.
 */
export class Freezer {
  private frozenBy?: 'socket' | 'command';

  constructor(
    private readonly runsc: Runsc,
    private readonly root: string,
    private readonly containerId: string,
    private readonly signal: AbortSignal,
  ) {}

  async freeze(): Promise<void> {
    if (this.frozenBy) return;
    const paused = await this.call('Pause');
    if (!paused) await this.runsc.pause(this.containerId);
    this.frozenBy = paused ? 'socket' : 'command';
  }

  async thaw(): Promise<void> {
    if (this.frozenBy === 'command') await this.runsc.resume(this.containerId);
    if (this.frozenBy === 'socket' && !(await this.call('Resume')))
      throw programFailed('Thawing the sandbox', 'its control socket is gone or refused.');
    this.frozenBy = undefined;
  }

  /** False means that nothing was done. An unknown outcome throws. */
  private async call(method: string): Promise<boolean> {
    const socket = await connectBelow(this.root, `runsc-${this.containerId}.sock`).catch(() => undefined);
    if (!socket) return false;
    const failed = (why: string): Error => programFailed(`The sandbox's ${method} call`, why);
    addAbortSignal(this.signal, socket);
    socket.setTimeout(timeoutMs, () => socket.destroy(failed(`no answer within ${timeoutMs / 1000} s.`)));
    socket.write(JSON.stringify({ method: `containerManager.${method}`, arg: null }));
    let text = '';
    for await (const chunk of socket) {
      text += chunk;
      const answer = parseAnswer(text);
      if (answer) return answer.success === true;
      if (text.length > maxAnswerLength) break;
    }
    throw failed('it gave no answer.');
  }
}
