import type { Duplex } from 'node:stream';
import { createServer, type SecureContext, type TLSSocket } from 'node:tls';
import { type Destination, explainedUpstream, hostnameOf } from '#egress';
import { hasCode, TorporError } from '#errors';
import { handshakeRecord, serverNameIn } from './client-hello.js';
import type { Gate } from './gate.js';
import { splice } from './pipes.js';
import { denied } from './refusals.js';
import { Requests } from './requests.js';
import { SandboxEnd } from './sandbox-end.js';

const longestHelloBytes = 32 * 1024;
const openingLimitMs = 30_000;
const http2Preface = 'PRI * HTTP/2.0';

const alerts = { accessDenied: 49, internalError: 80 };

type Opening = { speaks: 'http1' | 'http2' } | { speaks: 'tls'; serverName: string };

function openingOf(bytes: Buffer): Opening | undefined {
  if (bytes[0] === handshakeRecord) {
    const serverName = serverNameIn(bytes);
    return serverName === undefined ? undefined : { speaks: 'tls', serverName };
  }
  const start = bytes.toString('latin1', 0, http2Preface.length);
  if (start === http2Preface) return { speaks: 'http2' };
  return http2Preface.startsWith(start) ? undefined : { speaks: 'http1' };
}

/** Serves a connection that a program made to `port`, by what it speaks. Never rejects. */
export async function serveConnection(stream: Duplex, port: number, gate: Gate): Promise<void> {
  const inside = new SandboxEnd(stream);
  const timer = setTimeout(() => inside.destroy(), openingLimitMs);
  try {
    const opening = await inside.peek(longestHelloBytes, openingOf).finally(() => clearTimeout(timer));
    if (opening.speaks === 'tls') await serveTls(inside, hostnameOf(opening.serverName), port, gate);
    else if (opening.speaks === 'http2') new Requests(inside, gate, port).serveHttp2();
    else new Requests(inside, gate, port).serveHttp1();
  } catch (error) {
    if (error instanceof TorporError) gate.refused(error, { port });
    inside.destroy();
  }
}

async function serveTls(
  inside: Duplex,
  hostname: string | undefined,
  port: number,
  gate: Gate,
): Promise<void> {
  try {
    if (!hostname)
      throw denied(`A TLS connection to port ${port} named no server, so no egress rule matches it.`);
    const destination = { hostname, port };
    if ((await gate.protocolFor(destination)) === 'tls_passthrough')
      return await passThrough(inside, destination, gate);
    // A name that is denied gets a handshake too, since only an HTTP answer can say why.
    terminate(inside, destination, await gate.certificateFor(destination), gate);
  } catch (error) {
    if (inside.destroyed && !(error instanceof TorporError)) return;
    gate.refused(explainedUpstream(error, hostname), { hostname, port });
    const alert = hasCode(error, 'PERMISSION_DENIED') ? alerts.accessDenied : alerts.internalError;
    inside.end(Buffer.from([21, 3, 3, 0, 2, 2, alert]), () => inside.destroy());
  }
}

export async function passThrough(inside: Duplex, destination: Destination, gate: Gate): Promise<void> {
  const flow = await gate.admit('tls_passthrough', [destination]);
  try {
    if (inside.destroyed) return;
    inside.once('close', () => inside.writableFinished || flow.end());
    await splice(inside, await gate.dial(destination, { signal: flow.signal }), gate, flow);
  } finally {
    flow.end();
  }
}

function terminate(
  inside: Duplex,
  { hostname, port }: Destination,
  context: SecureContext,
  gate: Gate,
): void {
  if (inside.destroyed) return;
  const server = createServer({
    SNICallback: (_, done) => done(null, context),
    ALPNProtocols: ['h2', 'http/1.1'],
    handshakeTimeout: openingLimitMs,
  });
  const abandon = (): unknown => inside.destroy();
  inside.once('end', abandon);
  server.on('tlsClientError', abandon);
  server.on('secureConnection', (socket: TLSSocket) => {
    inside.off('end', abandon);
    const requests = new Requests(socket, gate, port, hostname);
    if (socket.alpnProtocol === 'h2') requests.serveHttp2();
    else requests.serveHttp1();
  });
  server.emit('connection', inside);
  inside.resume();
}
