import { once } from 'node:events';
import * as http from 'node:http';
import * as https from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';

export type Received = {
  headers: Record<string, string>;
  body: string;
  event: ReturnType<typeof JSON.parse>;
};

/** A webhook's endpoint on loopback. */
export class Receiver {
  url = '';
  readonly requests: Received[] = [];
  /** Those that were answered with a success, in that order. */
  readonly accepted: Received[] = [];
  /** Gives the status. */
  answer: (request: Received, response: http.ServerResponse) => number | Promise<number> = () => 204;

  private constructor(private readonly server: http.Server) {
    server.on('request', (request, response) =>
      this.serve(request, response).catch(() => response.destroy()),
    );
  }

  static async start({ tls, address = '127.0.0.1' }: { tls?: https.ServerOptions; address?: string } = {}) {
    const server = tls ? https.createServer(tls) : http.createServer();
    const receiver = new Receiver(server);
    await once(server.listen(0, address), 'listening');
    receiver.url = `${tls ? 'https' : 'http'}://${address}:${(server.address() as AddressInfo).port}/hook`;
    return receiver;
  }

  stop() {
    this.server.close().closeAllConnections();
  }

  private async serve(request: http.IncomingMessage, response: http.ServerResponse) {
    const body = await text(request);
    const received = { headers: request.headers as Record<string, string>, body, event: JSON.parse(body) };
    this.requests.push(received);
    const status = await this.answer(received, response);
    if (status < 300) this.accepted.push(received);
    response.writeHead(status).end();
  }
}
