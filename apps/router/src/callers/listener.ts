import { createServer, IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { createServer as createHttp2Server, type Http2Server } from 'node:http2';
import type { Socket } from 'node:net';
import { createServer as createTlsServer, TLSSocket, type Server as TlsServer } from 'node:tls';
import { listen, onRenewal, serverPems } from '#service-host';
import { allListenersUseTls } from '#tls';
import type { Caller } from './caller.js';
import { Http1Caller, hasBody, SwitchingCaller } from './http1-caller.js';
import { Http2Caller } from './http2-caller.js';

const headLimitMs = 60_000;
const lingerMs = 5000;
const pipelineLimit = 64;
const streamLimit = 1024;
const http2Start = 'PRI ';

/**
 * Node reads `upgrade` to decide whether to let go of the connection. An offer of h2c is ignored, since the
 * requests that follow it would reach the actor unread, token and all. So is an offer with a body.
 */
class IngressRequest extends IncomingMessage {
  declare private asksToSwitch: boolean;

  get upgrade(): boolean {
    if (!this.asksToSwitch) return false;
    return this.method === 'CONNECT' || !(hasBody(this) || /\bh2c?\b/i.test(this.headers.upgrade ?? ''));
  }

  set upgrade(asksToSwitch: boolean) {
    this.asksToSwitch = asksToSwitch;
  }
}

/** Reads requests from connections that speak HTTP/1, or HTTP/2 by prior knowledge or ALPN. */
export class Listener<Context> {
  private readonly http1: Server = createServer({
    IncomingMessage: IngressRequest,
    // No limit on a whole request, since a body may stream for long. Silence is bounded instead.
    requestTimeout: 0,
    headersTimeout: headLimitMs,
    keepAliveTimeout: headLimitMs,
  });
  private readonly http2: Http2Server = createHttp2Server({
    settings: { maxConcurrentStreams: streamLimit, maxHeaderListSize: 16 * 1024 },
    maxSessionMemory: 128,
  });
  private readonly readHttp1 = this.http1.listeners('connection');
  private readonly sockets = new Set<Socket>();
  private readonly pipelined = new WeakMap<Socket, number>();
  private readonly contexts = new WeakMap<object, Context | undefined>();

  constructor(
    private readonly silenceLimitMs: number,
    private readonly serve: (caller: Caller, context: Context | undefined) => void,
  ) {
    // Their size is bounded. A bound on their number would drop the rest unseen, framing included.
    this.http1.maxHeadersCount = 0;
    this.http1.timeout = silenceLimitMs;
    // The HTTP/1 server listens in any case, since its time limits run only then.
    const tls = allListenersUseTls() ? this.tlsServer() : undefined;
    this.http1.removeAllListeners('connection').on('connection', (socket: Socket) => {
      this.sockets.add(socket);
      socket.on('close', () => this.sockets.delete(socket));
      if (tls) tls.emit('connection', socket);
      else this.accept(socket);
    });
    for (const event of ['request', 'checkContinue'])
      this.http1.on(event, (request, response) => this.serveInTurn(request, response));
    for (const event of ['upgrade', 'connect'])
      this.http1.on(event, (request, _socket, head) => this.serveSwitch(request, head));
  }

  async listen(port: number): Promise<void> {
    await listen(this.http1, port);
  }

  close(): void {
    this.http1.close();
    for (const socket of this.sockets) socket.destroy();
  }

  /** Reads requests from a connection, and serves each with the context. */
  read(socket: Socket, context?: Context): void {
    this.contexts.set(socket, context);
    const giveUp = (): void => void socket.destroy();
    const sniff = (): void => {
      const start: Buffer | null = socket.read(http2Start.length);
      if (!start) return;
      if (start.length < http2Start.length) return void giveUp();
      socket.off('readable', sniff).off('end', giveUp).setTimeout(0).unshift(start);
      if (start.toString('latin1') === http2Start) this.readHttp2(socket, context);
      else for (const read of this.readHttp1) read.call(this.http1, socket);
    };
    socket.setTimeout(headLimitMs).on('readable', sniff).on('end', giveUp);
  }

  private tlsServer(): TlsServer {
    const options = { ...serverPems(), ALPNProtocols: ['h2', 'http/1.1'], handshakeTimeout: headLimitMs };
    const server = createTlsServer(options, (socket) => this.accept(socket));
    this.http1.once(
      'close',
      onRenewal((pems) => server.setSecureContext(pems)),
    );
    return server.on('tlsClientError', (_error, socket) => socket.destroy());
  }

  private accept(socket: Socket): void {
    for (const event of ['error', 'timeout']) socket.on(event, () => socket.destroy());
    socket.destroySoon = () => closeGently(socket);
    this.read(socket);
  }

  private readHttp2(socket: Socket, context: Context | undefined): void {
    // The session is made within `emit`, and offers no way back to its socket.
    this.http2.once('session', (session) => {
      session.setTimeout(this.silenceLimitMs, () => session.destroy());
      session.on('stream', (stream, headers) => {
        stream.setTimeout(this.silenceLimitMs, () => stream.destroy(new Error('The stream was silent.')));
        this.serve(new Http2Caller(stream, headers), context);
      });
    });
    // HTTP/2 has no use for half a connection, and would not notice that its caller has left.
    socket.allowHalfOpen = false;
    // Inside a CONNECT it is spoken whatever was agreed for the connection, and Node would refuse that.
    if (socket instanceof TLSSocket) socket.alpnProtocol = 'h2';
    this.http2.emit('connection', socket);
  }

  /** A pipelined request waits for the answer before it, so that the actor sees them in order. */
  private serveInTurn(request: IncomingMessage, response: ServerResponse): void {
    const { socket } = request;
    const count = (change: number): number => {
      const waiting = (this.pipelined.get(socket) ?? 0) + change;
      this.pipelined.set(socket, waiting);
      return waiting;
    };
    const serve = (): void => {
      count(-1);
      if (socket.writable) this.serve(new Http1Caller(request, response), this.contexts.get(socket));
    };
    if (count(1) > pipelineLimit) socket.destroy();
    else if (response.socket) serve();
    else response.once('socket', serve);
  }

  private serveSwitch(request: IncomingMessage, head: Buffer): void {
    const { socket } = request;
    if (head.length > 0) socket.unshift(head);
    try {
      this.serve(new SwitchingCaller(request), this.contexts.get(socket));
    } catch {
      socket.destroy();
    }
  }
}

/** To close on a caller that is still sending would reset the connection, and could cost it its answer. */
function closeGently(socket: Socket): void {
  socket.resume().end(() => {
    if (socket.destroyed) return;
    const linger = setTimeout(() => socket.destroy(), lingerMs);
    socket.once('close', () => clearTimeout(linger));
  });
}
