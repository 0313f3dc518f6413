import { type IncomingHttpHeaders, type ServerHttp2Stream } from 'node:http2';
import type { Readable, Writable } from 'node:stream';
import type { TorporError } from '#errors';
import { type Fields, fieldsOfHeaders, headersOf } from '#http-fields';
import { grpcRefusal, httpRefusal } from '../refusal.js';
import { answerHasBody, type Caller, callerLeft } from './caller.js';

export class Http2Caller implements Caller {
  readonly method: string;
  readonly path: string;
  readonly source: string;
  readonly headers: IncomingHttpHeaders;
  readonly fields: Fields;
  readonly body: Readable | undefined;
  trailers: Fields = [];
  readonly isGrpc: boolean;
  readonly stop = new AbortController();

  constructor(
    private readonly stream: ServerHttp2Stream,
    headers: IncomingHttpHeaders,
  ) {
    this.method = headers[':method'] ?? '';
    this.path = headers[':path'] ?? '';
    this.source = stream.session?.socket.remoteAddress ?? '';
    this.headers = { ...headers, host: headers[':authority'] ?? headers.host };
    this.fields = fieldsOfHeaders(this.headers);
    this.body = stream.endAfterHeaders ? undefined : stream;
    if (this.body && !headers['content-length']) this.fields.push(['transfer-encoding', 'chunked']);
    this.isGrpc = /^application\/grpc($|[+;])/i.test(headers['content-type'] ?? '');
    stream.on('trailers', (trailers) => {
      this.trailers = fieldsOfHeaders(trailers);
    });
    // `aborted` comes before the body's `end`, so that half a body is never passed on as a whole one.
    for (const event of ['aborted', 'error', 'close']) stream.on(event, () => this.stop.abort(callerLeft));
  }

  inform(status: number, fields: Fields): void {
    this.stream.additionalHeaders({ ...headersOf(fields), ':status': status });
  }

  respond(status: number, fields: Fields): Writable {
    const waitForTrailers = answerHasBody(this.method, status);
    this.stream.respond({ ...headersOf(fields), ':status': status }, { waitForTrailers });
    return this.stream;
  }

  /** An answer that is a head alone, as a gRPC call that fails at once has. */
  respondOnly(status: number, fields: Fields): void {
    this.stream.respond({ ...headersOf(fields), ':status': status }, { endStream: true });
  }

  finish(trailers: Fields): void {
    this.stream.once('wantTrailers', () => this.orReset(() => this.stream.sendTrailers(headersOf(trailers))));
    this.stream.end();
  }

  refuse(error: TorporError): void {
    this.orReset(() => {
      if (this.isGrpc) return this.refuseCall(grpcRefusal(error));
      if (this.stream.headersSent) throw error;
      const { status, fields, body } = httpRefusal(error);
      this.stream.respond({ ...headersOf(fields), ':status': status });
      if (!this.stream.writableEnded) this.stream.end(body);
    });
  }

  private refuseCall(status: Fields): void {
    if (this.stream.headersSent) this.finish(status);
    else this.respondOnly(200, [['content-type', 'application/grpc'], ...status]);
  }

  /** Node throws for a stream that has closed, and for fields that HTTP/2 forbids. */
  private orReset(send: () => void): void {
    try {
      send();
    } catch (error) {
      // Unlike `close`, this does not first end the body as if it were whole.
      this.stream.destroy(error as Error);
    }
  }
}

export const isGrpcCall = (caller: Caller): caller is Http2Caller =>
  caller instanceof Http2Caller && caller.isGrpc;
