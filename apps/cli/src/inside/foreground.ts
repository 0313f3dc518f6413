import { constants } from 'node:os';
import { hasCode, TorporError } from '#errors';
import type { CommandExit, CommandInfo } from '#sdk';
import type { Session } from '../commands/session.js';
import { nameOf } from '../kinds/kind.js';
import { remark, write } from '../output/terminal.js';
import { formatBytes } from '../output/units.js';
import { type Opening, overGrpc, overHttp } from './conversation.js';
import { Keyboard } from './keyboard.js';

const passedSignals = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;
const timedOutCode = 124;

const codeFor = (signal: NodeJS.Signals): number => 128 + constants.signals[signal];

/** Ties this process's input, output and signals to a command. */
export class Foreground {
  private readonly keyboard = new Keyboard();
  private readonly leaving = new AbortController();
  private readonly isOwn: boolean;
  private command: CommandInfo | undefined;
  private lastSignal: { name: NodeJS.Signals; at: number } | undefined;
  private exitCode = 0;

  constructor(
    private readonly session: Session,
    private readonly opening: Opening,
    private readonly passesInput: (command: CommandInfo) => boolean,
  ) {
    this.isOwn = 'command' in opening;
  }

  /** Gives the code to exit with. */
  async run(): Promise<number> {
    const { client, endpoint = '' } = this.session;
    const { signal } = this.leaving;
    const converse = /^https?:/i.test(endpoint) ? overHttp : overGrpc;
    for (const name of passedSignals) process.on(name, this.onSignal);
    try {
      for await (const { event } of converse({
        client,
        opening: this.opening,
        inputs: this.keyboard.inputs,
        signal,
      })) {
        if (event.case === 'started') this.begin(event.value);
        else if (event.case === 'droppedBytes')
          remark(`(${formatBytes(Number(event.value))}B of output were not kept)`);
        else if (event.case === 'exited') this.end(event.value);
        else if (event.case && !(await write(event.value, process[event.case])))
          this.leave(codeFor('SIGPIPE'));
      }
    } catch (error) {
      if (!signal.aborted) throw this.withWayBack(error);
    } finally {
      for (const name of passedSignals) process.off(name, this.onSignal);
      this.keyboard.release();
    }
    return this.exitCode;
  }

  private begin(command: CommandInfo): void {
    this.command = command;
    const { terminal } = command;
    if (!command.exit && this.passesInput(command)) {
      this.keyboard.passOn({ terminal, onLeave: this.isOwn ? undefined : () => this.leave(0) });
      if (terminal && process.stdout.isTTY) this.keyboard.followSize();
    } else if (this.isOwn) this.keyboard.close();
  }

  private end({ code = 0, timedOut }: CommandExit): void {
    this.keyboard.release();
    if (timedOut) remark('The command was killed, since its time was up.');
    this.exitCode = timedOut ? timedOutCode : code;
  }

  private leave(exitCode: number): void {
    this.exitCode = exitCode;
    this.leaving.abort();
  }

  /** The same signal twice within a second ends the call, and so a command that takes no notice. */
  private readonly onSignal = (name: NodeJS.Signals): void => {
    const { command, lastSignal } = this;
    const isRepeated = lastSignal?.name === name && performance.now() - lastSignal.at < 1000;
    if (!command || !this.isOwn || isRepeated || command.terminal) {
      this.leave(codeFor(name));
      return;
    }
    this.lastSignal = { name, at: performance.now() };
    this.session.client.exec
      .signalCommand({
        actor: this.opening.actor,
        container: command.container,
        id: command.id,
        signal: name,
      })
      .catch((error: unknown) => hasCode(error, 'NOT_FOUND') || this.leave(codeFor(name)));
  };

  private withWayBack(cause: unknown): unknown {
    if (!this.command || !hasCode(cause, 'UNAVAILABLE', 'ABORTED')) return cause;
    if (['ACTOR_STOPPED', 'ACTOR_REWOUND'].includes(cause.reason)) return cause;
    const message = `${cause.message} Go on with: torpor command attach ${nameOf(this.opening.actor)} ${this.command.id}`;
    return new TorporError({ ...cause, message, cause });
  }
}
