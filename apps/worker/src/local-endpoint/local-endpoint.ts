import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { Injectable } from '@nestjs/common';
import { formatRef, goldenAtespace, goldenBuildRefusal, present } from '#domain';
import { messageOf, TorporError } from '#errors';
import { Bus, explained } from '#messaging';
import { RateLimiter } from '#rate-limit';
import type { Loopback } from '#sandbox';
import { loggerFor } from '#telemetry';
import type { Instance } from '../instances/instance.js';
import { badRequest, readBody, refuse, send } from './http.js';
import { answerTo } from './routes.js';
import { SleepWishes } from './sleep-wishes.js';

const log = loggerFor('worker');

/** For good, since programs name it. Ingress dials 127.0.0.1, and so cannot reach it. */
const endpoint = { address: '127.0.0.3', port: 7399 };

const mostConnections = 32;
const longestConnectionMs = 30_000;
const hangUpMs = 1000;

/** Answers what programs ask about their own actor. The sandbox that a connection comes from is its credential. */
@Injectable()
export class LocalEndpoint {
  private readonly callers = new WeakMap<Duplex, Instance>();
  private readonly calls = new RateLimiter({ name: 'localEndpoint', perSecond: 2, burst: 100 });
  /** It listens on no port of the host: it is handed its connections. */
  private readonly server: Server = Object.assign(
    createServer((request, response) => void this.serve(request, response)),
    { httpAllowHalfOpen: true },
  );

  constructor(
    private readonly bus: Bus,
    private readonly wishes: SleepWishes,
  ) {}

  listen(instance: Instance, loopback: Loopback): Promise<void> {
    let open = 0;
    return loopback.listen(endpoint, (connection) => {
      if (open >= mostConnections) return void connection.destroy();
      open++;
      let limit = setTimeout(() => connection.destroy(), longestConnectionMs);
      // Node calls this after an answer. The stream's own would reset a program that reads to the end.
      const destroySoon = (): void => {
        clearTimeout(limit);
        limit = setTimeout(() => connection.destroy(), hangUpMs);
        connection.end();
      };
      connection.once('close', () => {
        open--;
        clearTimeout(limit);
      });
      this.callers.set(connection, instance);
      this.server.emit('connection', Object.assign(connection, { destroySoon }));
    });
  }

  /** For one that was restored or adopted. Nothing waits for it, since connections wait in the sandbox. */
  resume(instance: Instance): void {
    this.listen(instance, present(instance.sandbox)).catch((err: unknown) => {
      if (!instance.signal.aborted)
        log.warn({ err }, `${formatRef(instance.actor)} has no local endpoint: ${messageOf(err)}`);
    });
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { socket, method = '', url = '' } = request;
    const instance = present(this.callers.get(socket));
    try {
      this.calls.take(instance.actor.uid);
      checkIsFromProgram(request);
      if (instance.actor.atespace === goldenAtespace) throw goldenBuildRefusal();
      const body = await readBody(request);
      // So that a suspend waits until the program has the answer.
      this.countUntilClosed(instance, socket);
      const sleepAfterwards = (): void => this.wishes.add(instance);
      send(response, await answerTo(method, url, { instance, body, bus: this.bus, sleepAfterwards }));
    } catch (error) {
      if (!socket.destroyed) refuse(response, explained(error));
    }
  }

  private countUntilClosed({ activity }: Instance, connection: Duplex): void {
    if (connection.destroyed) return;
    connection.once(
      'close',
      activity.trackOutbound(() => connection.destroy()),
    );
  }
}

/** A browser in the sandbox, or a name that leads here, must not let a web page act as the actor. */
function checkIsFromProgram({ headers }: IncomingMessage): void {
  if (headers.origin !== undefined || headers['sec-fetch-site'] !== undefined) {
    const message = 'The local endpoint takes no request from a web page.';
    throw new TorporError({ code: 'PERMISSION_DENIED', reason: 'FROM_WEB_PAGE', message });
  }
  if (headers.host?.replace(/:\d+$/, '') !== endpoint.address)
    throw badRequest(`The Host header must be ${endpoint.address}:${endpoint.port}.`);
}
