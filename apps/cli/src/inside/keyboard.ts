import { spawnSync } from 'node:child_process';
import { PassThrough } from 'node:stream';
import type { Input, Size } from './conversation.js';

const controlRightBracket = 0x1d;

export const terminalSize = (): Size => ({
  rows: process.stdout.rows || 24,
  columns: process.stdout.columns || 80,
});

/** Node's raw mode still adds a return to each line feed, with which full-screen programs move straight down. */
function makeRaw(): void {
  process.stdin.setRawMode(true);
  spawnSync('stty', ['-opost'], { stdio: ['inherit', 'ignore', 'ignore'] });
}

/** This process's input and the size of its terminal, as messages for a command. */
export class Keyboard {
  private readonly queue = new PassThrough({ objectMode: true, highWaterMark: 1 });
  readonly inputs: AsyncIterable<Input> = this.queue;
  private readonly undo: (() => unknown)[] = [];

  /** `onLeave` is for a command that is to be left running: Ctrl-] calls it, and its terminal never gets Ctrl-D. */
  passOn({ terminal, onLeave }: { terminal: boolean; onLeave?: () => void }): void {
    const { stdin } = process;
    const isRaw = terminal && stdin.isTTY;
    if (isRaw) makeRaw();
    const pass = (bytes: Buffer): void => {
      if (isRaw && onLeave && bytes.includes(controlRightBracket)) onLeave();
      else if (!this.queue.write({ stdin: bytes })) stdin.pause();
    };
    const end = (): void => {
      if (!terminal || !onLeave) this.close();
    };
    stdin.on('data', pass).on('end', end).on('error', end);
    this.queue.on('drain', () => stdin.resume());
    this.undo.push(() => {
      if (isRaw) stdin.setRawMode(false);
      // Or one that never ends would keep this process alive.
      stdin.off('data', pass).off('end', end).destroy();
    });
  }

  followSize(): void {
    const resize = (): void => void this.queue.write({ resize: terminalSize() });
    resize();
    process.stdout.on('resize', resize);
    this.undo.push(() => process.stdout.off('resize', resize));
  }

  close(): void {
    this.queue.write({ closeStdin: true });
  }

  release(): void {
    for (const undo of this.undo.splice(0)) undo();
    this.queue.on('error', () => {}).end();
  }
}
