// Runs inside a lab. Joins each connection to a socket that it was handed with the same port in there.
import { connect, type Server, type Socket } from 'node:net';

function admit(outer: Socket, port: number): void {
  outer.allowHalfOpen = true;
  outer.setNoDelay();
  const inner = connect({ host: '127.0.0.1', port, allowHalfOpen: true, noDelay: true });
  inner.on('error', () => outer.destroyed || outer.resetAndDestroy());
  outer.on('error', () => inner.destroy());
  outer.pipe(inner).pipe(outer);
}

process.on('message', (port: number, server: Server) => {
  server.on('connection', (outer) => admit(outer, port));
  process.send?.('forwarding');
});
