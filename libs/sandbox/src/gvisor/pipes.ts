import { closeSync, constants, openSync } from 'node:fs';
import { Socket } from 'node:net';
import { join } from 'node:path';
import { RelayLink } from '../relay/link.js';
import { makeFifos } from './host/host-program.js';
import type { Stdio } from './host/spawner.js';

const { O_NONBLOCK, O_RDONLY, O_RDWR, O_WRONLY } = constants;

const pipesIn = (directory: string): [string, string] => [join(directory, 'in'), join(directory, 'out')];

type HostEnds = [toRelay: number, fromRelay: number];

function openHostEnds(directory: string): HostEnds {
  const [input, output] = pipesIn(directory);
  const toRelay = openSync(input, O_RDWR | O_NONBLOCK);
  try {
    return [toRelay, openSync(output, O_RDONLY | O_NONBLOCK)];
  } catch (error) {
    closeSync(toRelay);
    throw error;
  }
}

const linkOver = ([toRelay, fromRelay]: HostEnds, options: { inherited: boolean }): RelayLink =>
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
  launch: (stdio: [Stdio, Stdio]) => Promise<T>,
): Promise<{ link: RelayLink; launched: T }> {
  const [input, output] = pipesIn(directory);
  await makeFifos(input, output);
  const ends = openHostEnds(directory);
  try {
    const launched = await launch([
      { path: input, flags: O_RDONLY | O_NONBLOCK },
      { path: output, flags: O_WRONLY | O_NONBLOCK },
    ]);
    return { link: linkOver(ends, { inherited: false }), launched };
  } catch (error) {
    for (const fd of ends) closeSync(fd);
    throw error;
  }
}

/** The FIFOs outlive the process that made them, and the relay waits for the next one to open them. */
export const reopenPipes = (directory: string): RelayLink =>
  linkOver(openHostEnds(directory), { inherited: true });
