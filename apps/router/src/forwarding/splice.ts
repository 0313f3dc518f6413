import type { Socket } from 'node:net';
import type { TunnelStream } from '#tunnel';
import { goingAwayFrame, WebSocketFrames } from './websocket-frames.js';

export type Splice = (caller: Socket, actor: TunnelStream, protocol: string) => Promise<void>;

export const isWebSocket = (protocol: string): boolean => protocol.toLowerCase() === 'websocket';

/** Joins a caller and an actor that have switched protocols, until the actor's connection closes. */
export function splice(caller: Socket, actor: TunnelStream, protocol: string): Promise<void> {
  const frames = isWebSocket(protocol) ? new WebSocketFrames() : undefined;
  const endCaller = (): void => {
    // The caller's reply to this frame is passed on, so the actor too sees a closing handshake.
    if (caller.writable && frames?.awaitsClose) caller.write(goingAwayFrame);
    caller.end();
  };
  actor.allowHalfOpen = true;
  if (frames) actor.on('data', (bytes: Buffer) => frames.follow(bytes));
  actor.on('end', endCaller).pipe(caller, { end: false });
  caller.on('close', () => actor.destroySoon()).pipe(actor);
  return new Promise((resolve) => {
    actor.on('close', () => {
      endCaller();
      caller.unpipe().destroySoon();
      resolve();
    });
  });
}
