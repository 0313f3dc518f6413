import type { Duplex } from 'node:stream';
import { pause } from '#concurrency';
import type { RelayLink } from './link.js';
import { RelayStream } from './stream.js';

/** By the names that the caller gave them. `unread` is what the host had got and nobody had read, in base64. */
export type SavedConnections = Record<string, { stream: number; unread: string }>;

/** A restore does not re-arm TCP's timers, so a segment that is under way at the save would never be sent again. */
const settleMs = 500;
const mostUnreadBytes = 1024 * 1024;

const streamsAmong = (connections: Iterable<Duplex>): RelayStream[] =>
  [...connections].filter((each): each is RelayStream => each instanceof RelayStream && !each.destroyed);

export const idsOf = (connections: Iterable<Duplex>): number[] =>
  streamsAmong(connections).map(({ id }) => id);

/** For a frozen sandbox, whose network stack goes on delivering. */
export async function settle(connections: Iterable<Duplex>): Promise<void> {
  const usedAt = streamsAmong(connections).reduce(
    (latest, { usedAt }) => Math.max(latest, usedAt),
    -Infinity,
  );
  const waitMs = usedAt + settleMs - performance.now();
  if (waitMs > 0) await pause(waitMs);
}

/** For a held relay. One that cannot be saved whole is closed. */
export function saveConnections(named: ReadonlyMap<string, Duplex>): SavedConnections {
  const saved: SavedConnections = {};
  let room = mostUnreadBytes;
  for (const [name, connection] of named) {
    const [stream] = streamsAmong([connection]);
    if (!stream || stream.writableLength > 0 || stream.readableLength > room) {
      connection.destroy();
      continue;
    }
    const unread = stream.peek();
    room -= unread.length;
    saved[name] = { stream: stream.id, unread: unread.toString('base64') };
  }
  return saved;
}

/** For a held relay, which has the streams `open`. */
export function takeUpConnections(
  link: RelayLink,
  saved: SavedConnections,
  open: number[],
): Map<string, Duplex> {
  const connections = new Map<string, Duplex>();
  for (const [name, { stream: id, unread }] of Object.entries(saved)) {
    if (!open.includes(id)) continue;
    const { stream, opened } = link.attach(id, 'connection');
    // Whoever uses the stream sees it close.
    opened.catch(() => {});
    if (unread) stream.push(Buffer.from(unread, 'base64'));
    connections.set(name, stream);
  }
  return connections;
}
