import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { createServer, type Server, type TLSSocket } from 'node:tls';
import { explained } from '#messaging';
import { Link } from './link.js';
import { Tunnel } from './tunnel.js';
import type { TunnelCertificate } from './tunnel-certificate.js';
import type { TunnelStream } from './tunnel-stream.js';
import {
  Frame,
  handshakeLimitMs,
  idleLimitMs,
  names,
  pingIntervalMs,
  protocolName,
  routerUri,
  socketOptions,
  type TunnelTarget,
} from './wire.js';

/** Gives a connection to the actor for a router's connection, or throws to refuse it. */
export type TunnelDialler = (target: TunnelTarget, tunnel: Tunnel) => Promise<Duplex>;

/** Takes the router's answer to a call that the worker has made, or throws to refuse it. */
export type CallTaker = (call: string, tunnel: TunnelStream) => void;

type Host = { dial: TunnelDialler; takeCall: CallTaker | undefined };

const peerOf = ({ remoteAddress, remotePort }: Socket): string => `${remoteAddress} ${remotePort}`;

/** Until the worker has a certificate, every handshake fails. */
export function createTunnelServer(
  certificate: TunnelCertificate,
  dial: TunnelDialler,
  takeCall?: CallTaker,
): Server {
  const server = createServer({
    requestCert: true,
    rejectUnauthorized: true,
    ALPNProtocols: [protocolName],
    handshakeTimeout: handshakeLimitMs,
    ...socketOptions,
  });
  certificate.follow((options) => server.setSecureContext(options));

  // Node offers no way from a TLS socket to the connection below it.
  const connections = new Map<string, Socket>();
  server.on('connection', (tcp: Socket) => {
    const peer = peerOf(tcp);
    connections.set(peer, tcp);
    tcp.once('close', () => connections.get(peer) === tcp && connections.delete(peer));
  });
  server.on('tlsClientError', (_error, socket) => socket.destroy());
  return server.on('secureConnection', (socket) => {
    const tcp = connections.get(peerOf(socket));
    const router = socket.getPeerCertificate();
    if (tcp && names(router, routerUri)) serve(socket, tcp, Date.parse(router.valid_to), { dial, takeCall });
    else socket.destroy();
  });
}

function serve(socket: TLSSocket, tcp: Socket, certifiedUntil: number, { dial, takeCall }: Host): void {
  const link = new Link(socket, tcp);
  let isDialling = false;
  const pings = setInterval(() => {
    if ((isDialling || socket.isPaused()) && socket.writableLength === 0) link.send(Frame.ping);
  }, pingIntervalMs).unref();
  socket.once('close', () => clearInterval(pings));
  socket.setTimeout(2 * idleLimitMs).on('timeout', () => socket.destroy());
  link.on('free', () => socket.setTimeout(2 * idleLimitMs));

  async function open(target: TunnelTarget, router: TunnelStream): Promise<void> {
    isDialling = true;
    try {
      if (target.call !== undefined && takeCall) {
        takeCall(target.call, router);
        return link.send(Frame.accept);
      }
      const tunnel = new Tunnel(router);
      tunnel.join(await dial(target, tunnel), (acceptance) => link.send(Frame.accept, acceptance));
    } catch (error) {
      const { code, reason, message } = explained(error);
      if (!router.destroyed) link.send(Frame.refuse, { code, reason, message: message.slice(0, 2000) });
      router.destroy();
    } finally {
      isDialling = false;
    }
  }
  link.on('control', (type, body) => {
    if (type !== Frame.open) return;
    if (Date.now() > certifiedUntil) throw new Error("the router's certificate has expired");
    const { uid, epoch, port, service, kept, call } = JSON.parse(body.toString());
    socket.setTimeout(0);
    void open(
      { uid: String(uid), epoch: Number(epoch), port: Number(port), service, kept, call },
      link.carry(),
    );
  });
}
