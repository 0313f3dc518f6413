import { closeSync, constants, openSync } from 'node:fs';
import { Socket } from 'node:net';
import { join } from 'node:path';
import { RelayLink } from '../relay/link.js';
import { makeFifos } from './host-program.js';

const { O_NONBLOCK, O_RDONLY, O_RDWR, O_WRONLY } = constants;

const pipesIn = (directory: string): [string, string] => [join(directory, 'in'), join(directory, 'out')];

const linkOver = (toRelay: number, fromRelay: number, options: { inherited: boolean }): RelayLink =>
  new RelayLink(
    new Socket({ fd: fromRelay, readable: true, writable: false }),
    new Socket({ fd: toRelay, readable: false, writable: true }),
    options,
  );

/**
 * Makes the two FIFOs to a container's relay; a socket would fail the checkpoint. The sandbox gets one-way
 * ends, since a save drains whatever it can read. The host keeps none of those, so it sees the relay die.
 */
export async function connectPipes<T>(
  directory: string,
  launch: (stdio: [number, number]) => Promise<T>,
): Promise<{ link: RelayLink; launched: T }> {
  const [input, output] = pipesIn(directory);
  await makeFifos(input, output);
  const opened: number[] = [];
  const open = (path: string, mode: number): number => {
    const fd = openSync(path, mode | O_NONBLOCK);
    opened.push(fd);
    return fd;
  };
  try {
    const [toRelay, fromRelay] = [open(input, O_RDWR), open(output, O_RDONLY)];
    const launched = await launch([open(input, O_RDONLY), open(output, O_WRONLY)]);
    opened.splice(0, 2);
    return { link: linkOver(toRelay, fromRelay, { inherited: false }), launched };
  } finally {
    for (const fd of opened) closeSync(fd);
  }
}

/** The FIFOs outlive the process that made them, and the relay waits for the next one to open them. */
export function reopenPipes(directory: string): RelayLink {
  const [input, output] = pipesIn(directory);
  const toRelay = openSync(input, O_RDWR | O_NONBLOCK);
  try {
    return linkOver(toRelay, openSync(output, O_RDONLY | O_NONBLOCK), { inherited: true });
  } catch (error) {
    closeSync(toRelay);
    throw error;
  }
}
