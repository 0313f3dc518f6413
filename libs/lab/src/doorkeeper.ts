// Runs inside a lab. Joins each connection to a socket that it was handed with a port in there.
import { connect, type Server, type Socket } from 'node:net';
import type { Destination } from './door.js';

function admit(outer: Socket, to: Destination): void {
  outer.allowHalfOpen = true;
  outer.setNoDelay();
  const inner = connect({ ...to, allowHalfOpen: true, noDelay: true });
  inner.on('error', () => outer.destroyed || outer.resetAndDestroy());
  outer.on('error', () => inner.destroy());
  outer.pipe(inner).pipe(outer);
}

process.on('message', (to: Destination, server: Server) => {
  server.on('connection', (outer) => admit(outer, to));
  process.send?.('forwarding');
});
