import { EventEmitter } from 'node:events';
import * as http from 'node:http';
import * as http2 from 'node:http2';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { unlessAborted } from '#concurrency';
import { explainedUpstream } from '#egress';
import { statusNumber, type TorporError } from '#errors';
import { forwardGrpc, forwardHttp, type Response } from './forward.js';
import type { Flow, Gate } from './gate.js';
import { httpStatusOf } from './refusals.js';
import { headOf, type Request, withCredentials } from './request-head.js';
import { Upstreams } from './upstreams.js';

const longestHeadBytes = 64 * 1024;
const streamsPerConnection = 100;
const idleConnectionMs = 60_000;

/** After any other upgrade, such as to HTTP/2, requests would pass unjudged. So it is served as a plain request. */
class UpgradableToWebSocket extends http.IncomingMessage {
  declare private asksForUpgrade: boolean;

  get upgrade(): boolean {
    const {
      upgrade,
      'content-length': length,
      'transfer-encoding': coding,
    } = this.asksForUpgrade ? this.headers : ({} as http.IncomingHttpHeaders);
    return this.method === 'GET' && upgrade?.toLowerCase() === 'websocket' && !Number(length) && !coding;
  }

  set upgrade(value: boolean) {
    this.asksForUpgrade = value;
  }
}

const isGrpc = ({ httpVersionMajor, headers }: Request): boolean =>
  httpVersionMajor === 2 && /^application\/grpc($|[+;])/.test(headers['content-type'] ?? '');

function refuse(request: Request, response: Response, error: TorporError): void {
  const reason = { 'torpor-reason': error.reason };
  if (response instanceof http2.Http2ServerResponse && isGrpc(request)) {
    const status = {
      'grpc-status': statusNumber(error.code),
      'grpc-message': encodeURIComponent(error.message),
    };
    response.stream.respond(
      { ...reason, ...status, 'content-type': 'application/grpc' },
      { endStream: true },
    );
    return;
  }
  response.statusCode = httpStatusOf(error);
  response.setHeader('content-type', 'text/plain; charset=utf-8');
  response.setHeader('torpor-reason', error.reason);
  response.end(`Torpor: ${error.message}\n`);
}

/** Judges and forwards the requests of one connection. `serverName` is set if that came over TLS. */
export class Requests {
  private readonly closed = new AbortController();
  private readonly dialled: { port: number; secure: boolean };
  private readonly upstreams: Upstreams;
  private readonly idleTimer: NodeJS.Timeout;
  private readonly flows = new Set<Flow>();

  constructor(
    private readonly connection: Duplex,
    private readonly gate: Gate,
    port: number,
    private readonly serverName?: string,
  ) {
    this.dialled = { port, secure: serverName !== undefined };
    this.upstreams = new Upstreams(gate, this.dialled, this.closed.signal);
    EventEmitter.setMaxListeners(0, this.closed.signal);
    this.idleTimer = setTimeout(() => this.flows.size > 0 || connection.destroy(), idleConnectionMs);
    connection.once('close', () => {
      clearTimeout(this.idleTimer);
      for (const flow of this.flows) flow.end();
      this.closed.abort();
    });
  }

  serveHttp1(): void {
    const options = {
      IncomingMessage: UpgradableToWebSocket,
      maxHeaderSize: longestHeadBytes,
      keepAliveTimeout: idleConnectionMs,
      requireHostHeader: false,
    };
    const server = http.createServer(options, (request, response) => this.serve(request, response));
    // The plain emit, since tracing wraps that of servers and would record a tenant's URLs.
    server.emit = EventEmitter.prototype.emit;
    server.on('upgrade', (request: http.IncomingMessage, socket: Duplex, early: Buffer) => {
      socket.on('error', () => {}).unshift(early);
      const response = new http.ServerResponse(request);
      response.shouldKeepAlive = false;
      // An earlier answer on this connection has not ended.
      if (this.flows.size > 0 || this.isAnswering(socket)) return void socket.destroy();
      response.assignSocket(socket as Socket);
      socket.on('drain', () => response.emit('drain'));
      response.on('finish', () => socket.end());
      void this.serve(request, response, socket);
    });
    server.emit('connection', this.connection);
    this.connection.resume();
  }

  serveHttp2(): void {
    // Node's server would wait on a half-closed connection, and its requests would keep the actor awake.
    this.connection.once('end', () => this.connection.destroy());
    const settings = { maxConcurrentStreams: streamsPerConnection, maxHeaderListSize: longestHeadBytes };
    http2
      .createServer({ settings, maxSessionMemory: 4 }, (request, response) => this.serve(request, response))
      .on('connect', (request, response) => this.serve(request, response))
      .emit('connection', this.connection);
  }

  private isAnswering(socket: Duplex): boolean {
    return Boolean((socket as { _httpMessage?: unknown })._httpMessage);
  }

  /** Never rejects. */
  private async serve(request: Request, response: Response, websocket?: Duplex): Promise<void> {
    const { gate, upstreams, serverName } = this;
    const { port, secure } = this.dialled;
    let hostname = serverName;
    let flow: Flow | undefined;
    let isWanted = true;
    response
      .on('error', () => {})
      .once('close', () => {
        isWanted = false;
        flow?.end();
      });
    try {
      const asked = headOf(request, this.dialled);
      hostname = asked.hostname;
      const destinations = [hostname, serverName ?? hostname].map((name) => ({ hostname: name, port }));
      flow = await gate.admit(secure ? 'https' : 'http', destinations);
      this.flows.add(flow);
      if (!isWanted || this.closed.signal.aborted) return;
      const credentials = secure
        ? await unlessAborted(gate.credentialsFor({ hostname, port }), flow.signal)
        : [];
      while (!gate.isOpen) await gate.opened();
      flow.signal.throwIfAborted();
      const exchange = {
        head: withCredentials(asked, credentials),
        request,
        response,
        websocket,
        flow,
        gate,
        upstreams,
      };
      await (response instanceof http2.Http2ServerResponse && isGrpc(request)
        ? forwardGrpc(exchange, response)
        : forwardHttp(exchange));
    } catch (error) {
      if (isWanted && !this.connection.destroyed)
        this.fail(request, response, explainedUpstream(error, hostname), hostname);
    } finally {
      flow?.end();
      if (flow) this.flows.delete(flow);
      if (!this.closed.signal.aborted) this.idleTimer.refresh();
    }
  }

  private fail(request: Request, response: Response, error: TorporError, hostname?: string): void {
    this.gate.refused(error, { hostname, port: this.dialled.port });
    try {
      if (response.headersSent) throw error;
      refuse(request, response, error);
    } catch {
      // A reset, which the program cannot mistake for a whole answer.
      response.destroy(error);
    }
  }
}
