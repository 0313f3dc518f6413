import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { packageRoot } from '#toolchain';
import { labFailure, type Namespaces, toolEnvironment } from './namespaces.js';

export type Destination = { host: string; port: number };

/**
 * Lets the caller into a lab, with no change to the machine's network. A socket stays in the network where
 * it was made, so a process inside can accept on one from outside.
 */
export class Door {
  private readonly keeper: ChildProcess;

  constructor(hub: Namespaces) {
    const [program, ...args] = hub.enterAsCaller;
    const script = join(packageRoot(), 'dist/libs/lab/src/doorkeeper.js');
    this.keeper = spawn(program, [...args, process.execPath, script], {
      env: toolEnvironment(),
      detached: true,
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
  }

  /** One port at a time. */
  async forward(port: number, to: Destination = { host: '127.0.0.1', port }): Promise<void> {
    const server = createServer();
    await once(server.listen({ host: '127.0.0.1', port }), 'listening');
    try {
      this.keeper.send(to, server);
      await once(this.keeper, 'message', { signal: AbortSignal.timeout(60_000) });
    } catch {
      throw labFailure(`Cannot forward port ${port} into the lab. Has \`npm run build\` run?`);
    } finally {
      server.close();
    }
  }
}
