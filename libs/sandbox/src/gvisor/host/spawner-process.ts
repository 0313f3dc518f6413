// The spawner's own process. It imports next to nothing, since a fork costs by the memory of its parent.
import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import type { Launching, Order, Report } from './spawner.js';

const maxOutputLength = 64 * 1024;
const running = new Map<number, ChildProcess>();

/** The worker may be gone. */
const report = (message: Report): void => void process.send?.(message, () => {});

function start({ command: [file = '', ...args], cwd, env, stdio }: Launching): ChildProcess {
  const opened: number[] = [];
  try {
    for (const { path, flags } of stdio ?? []) opened.push(openSync(path, flags));
    return spawn(file, args, {
      cwd,
      env,
      detached: true,
      stdio: stdio ? opened : ['ignore', 'pipe', 'pipe'],
    });
  } finally {
    for (const fd of opened) closeSync(fd);
  }
}

function run(id: number, launching: Launching): void {
  const child = start(launching);
  running.set(id, child);
  if (child.pid) report({ id, pid: child.pid });
  let output = '';
  for (const pipe of [child.stdout, child.stderr])
    pipe?.on('data', (text) => {
      output = (output + text).slice(0, maxOutputLength);
    });
  let failure: string | undefined;
  child.on('error', (error) => {
    failure ??= error.message;
  });
  child.on('close', (code, killedBy) => {
    running.delete(id);
    if (code !== 0) failure ??= output.trim() || `it ended with ${code ?? killedBy}`;
    report({ id, outcome: { output, failure } });
  });
}

function kill(id: number): void {
  const child = running.get(id);
  child?.kill('SIGKILL');
  child?.stdout?.destroy();
  child?.stderr?.destroy();
}

process.on('message', ({ id, launching }: Order) => {
  try {
    if (launching) run(id, launching);
    else kill(id);
  } catch (error) {
    report({ id, outcome: { output: '', failure: (error as Error).message } });
  }
});
// What it has started goes on, for the next worker to adopt.
process.on('disconnect', () => process.exit());
// A supervisor may signal every process of the worker, which still needs this one to save its actors.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});
