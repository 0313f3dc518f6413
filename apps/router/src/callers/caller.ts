import type { IncomingHttpHeaders } from 'node:http';
import type { Socket } from 'node:net';
import type { Readable, Writable } from 'node:stream';
import { TorporError } from '#errors';
import type { Fields } from '#http-fields';

/** One request and the way back to whoever sent it, in either version of HTTP. */
export interface Caller {
  readonly method: string;
  readonly path: string;
  /** Its IP address. */
  readonly source: string;
  /** For the router to read. Includes `host`. */
  readonly headers: IncomingHttpHeaders;
  /** To be passed on. Includes the body's framing in HTTP/1.1. */
  readonly fields: Fields;
  readonly body: Readable | undefined;
  /** Known once the body has ended. */
  readonly trailers: Fields;
  /** Present if the request asks to use its connection for something else. */
  readonly takeOver?: (status: number, fields: Fields) => Socket;
  /** Ends all work on the request, with the reason. It is aborted when the caller leaves. */
  readonly stop: AbortController;

  /** Sends a 1xx answer. */
  inform(status: number, fields: Fields): void;
  /** Sends the head at once. The body is written to the result, and ended by `finish`. */
  respond(status: number, fields: Fields): Writable;
  finish(trailers: Fields): void;
  /** Answers in the actor's stead, or breaks off an answer that has begun. Never throws. */
  refuse(error: TorporError): void;
}

export const callerLeft = new TorporError({
  code: 'CANCELLED',
  reason: 'CALLER_LEFT',
  message: 'The caller went away.',
});

export const answerHasBody = (method: string, status: number): boolean =>
  method !== 'HEAD' && status !== 204 && status !== 304;
