import { type IncomingHttpHeaders, type IncomingMessage, ServerResponse, STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import type { Readable, Writable } from 'node:stream';
import type { TorporError } from '#errors';
import { type Fields, fieldsOfRaw, has, rawOf, without } from '#http-fields';
import { httpRefusal } from '../refusal.js';
import { answerHasBody, type Caller, callerLeft } from './caller.js';
import { noticeResetWhilePaused } from './notice-reset.js';

export const hasBody = ({ headers }: IncomingMessage): boolean =>
  'transfer-encoding' in headers || Number(headers['content-length']) > 0;

/** A client that takes the router for its proxy sends a whole URL, where most programs expect a path. */
const withoutOrigin = (target: string): string => target.replace(/^[a-z]+:\/\/[^/?]*\/?/i, '/');

export class Http1Caller implements Caller {
  readonly method: string;
  readonly path: string;
  readonly source: string;
  readonly headers: IncomingHttpHeaders;
  readonly fields: Fields;
  readonly body: Readable | undefined;
  readonly stop = new AbortController();

  constructor(
    protected readonly request: IncomingMessage,
    protected readonly response: ServerResponse,
  ) {
    this.method = request.method ?? '';
    this.path = withoutOrigin(request.url ?? '');
    this.source = request.socket.remoteAddress ?? '';
    this.headers = request.headers;
    this.fields = fieldsOfRaw(request.rawHeaders);
    this.body = hasBody(request) ? request : undefined;
    response.on('close', () => response.writableEnded || this.stop.abort(callerLeft));
    response.on('error', () => response.destroy());
    if (this.body) response.on('close', noticeResetWhilePaused(request.socket));
  }

  get trailers(): Fields {
    return fieldsOfRaw(this.request.rawTrailers);
  }

  inform(status: number, fields: Fields): void {
    if (this.request.httpVersion !== '1.1') return;
    if (status === 100) this.response.writeContinue();
    else this.writeRawHead(status, fields);
  }

  respond(status: number, fields: Fields): Writable {
    const isChunked =
      this.request.httpVersion === '1.1' &&
      answerHasBody(this.method, status) &&
      !has(fields, 'content-length');
    this.response.writeHead(status, rawOf(isChunked ? fields : without(fields, ['trailer'])));
    // Unlike `flushHeaders`, this leaves bytes beyond ASCII in the head as they are.
    this.response.write('', 'latin1');
    return this.response;
  }

  finish(trailers: Fields): void {
    this.response.addTrailers(trailers);
    this.response.end();
  }

  refuse(error: TorporError): void {
    if (this.response.headersSent) return void this.response.destroy();
    const { status, fields, body } = httpRefusal(error);
    this.response.writeHead(status, STATUS_CODES[status], rawOf(fields)).end(body);
  }

  protected writeRawHead(status: number, fields: Fields): void {
    const lines = fields.map(([name, value]) => `${name}: ${value}\r\n`).join('');
    this.request.socket.write(`HTTP/1.1 ${status} ${STATUS_CODES[status] ?? ''}\r\n${lines}\r\n`, 'latin1');
  }
}

/** An Upgrade or a CONNECT, whose connection Node has let go of. Any ordinary answer is its last. */
export class SwitchingCaller extends Http1Caller {
  private readonly onEnd = (): void => void this.request.socket.destroy();
  private readonly onDrain = (): void => void this.response.emit('drain');

  /** Throws if an earlier answer is still being sent on the connection. */
  constructor(request: IncomingMessage) {
    super(request, new ServerResponse(request));
    const { socket } = request;
    this.response.shouldKeepAlive = false;
    this.response.assignSocket(socket);
    this.response.on('finish', () => socket.destroySoon());
    socket.on('end', this.onEnd).on('drain', this.onDrain);
  }

  readonly takeOver = (status: number, fields: Fields): Socket => {
    const { socket } = this.request;
    this.response.detachSocket(socket);
    this.writeRawHead(status, fields);
    socket.once('close', noticeResetWhilePaused(socket));
    return socket.off('end', this.onEnd).off('drain', this.onDrain);
  };
}
