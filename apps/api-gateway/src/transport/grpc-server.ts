import { type EventEmitter, once } from 'node:events';
import type { Readable } from 'node:stream';
import { promisify } from 'node:util';
import {
  type DescFile,
  type DescMethod,
  type DescService,
  fromBinary,
  type Message,
  toBinary,
} from '@bufbuild/protobuf';
import { FileDescriptorProtoSchema } from '@bufbuild/protobuf/wkt';
import * as grpc from '@grpc/grpc-js';
import { ReflectionService } from '@grpc/reflection';
import { HealthImplementation } from 'grpc-health-check';
import { messageOf, statusNumber, TorporError } from '#errors';
import { explained } from '#messaging';
import { Health } from '#protocol';
import { cannotListen, listenTarget, onRenewal, serverPems } from '#service-host';
import { optionalClientCertificates, type ServerPems } from '#tls';
import { publicServices } from '../public-api.js';
import {
  type Dispatch,
  elapsedTrailer,
  failureHeaders,
  type IncomingCall,
  type Listener,
  largestRequestBytes,
  streamsRequests,
  streamsResponses,
} from './api-call.js';
import { timeCall } from './call-timer.js';

type Call =
  | grpc.ServerUnaryCall<Buffer, Buffer>
  | grpc.ServerReadableStream<Buffer, Buffer>
  | grpc.ServerWritableStream<Buffer, Buffer>;

/** Clients refuse trailers above 8 KiB, and a byte can take three there. */
const longestDetailsBytes = 2400;

/** Made once, since every call's signal aborts in the end, and a stack trace is dear. */
const callEnded = new DOMException('The call has ended.', 'AbortError');

/** `createSsl` can neither leave a client certificate optional nor take a renewed one. */
class TlsCredentials extends grpc.ServerCredentials {
  readonly stopFollowing = onRenewal((pems) => this.updateSecureContextOptions(pems));

  constructor(pems: ServerPems) {
    super(optionalClientCertificates(pems), pems);
  }

  override _equals(other: grpc.ServerCredentials): boolean {
    return other === this;
  }
}

export async function serveGrpc(
  port: number,
  dispatch: Dispatch,
  { tls }: { tls: boolean },
): Promise<Listener> {
  const secure = tls ? new TlsCredentials(serverPems()) : undefined;
  const credentials = secure ?? grpc.ServerCredentials.createInsecure();
  // Its own report of a port in use would be a second line, and not JSON.
  grpc.setLogVerbosity(grpc.logVerbosity.NONE);
  const server = new grpc.Server({
    'grpc.max_receive_message_length': largestRequestBytes,
    // So that a quiet stream ends when its caller's machine is gone.
    'grpc.keepalive_time_ms': 120_000,
    'grpc.keepalive_timeout_ms': 120_000,
  });
  for (const service of publicServices) {
    const handlers = service.methods.map((method) => [method.name, handlerOf(method, dispatch)]);
    server.addService(definitionOf(service), Object.fromEntries(handlers));
  }
  const serving = ['', ...publicServices.map(({ typeName }) => typeName)].map((name) => [name, 'SERVING']);
  new HealthImplementation(Object.fromEntries(serving)).addToServer(server);
  reflection().addToServer(server);

  await promisify(server.bindAsync.bind(server))(listenTarget(port), credentials).catch((error: unknown) => {
    throw cannotListen(port, error);
  });
  return {
    drain: () => new Promise((resolve) => server.tryShutdown(resolve)),
    close() {
      secure?.stopFollowing();
      server.forceShutdown();
    },
  };
}

/** Bodies pass through as bytes, so that one that does not parse is the caller's fault and not INTERNAL. */
function definitionOf(service: DescService): grpc.ServiceDefinition {
  const asIs = (bytes: Buffer): Buffer => bytes;
  const methods = service.methods.map((method) => [
    method.name,
    {
      path: `/${service.typeName}/${method.name}`,
      requestStream: streamsRequests(method),
      responseStream: streamsResponses(method),
      requestSerialize: asIs,
      requestDeserialize: asIs,
      responseSerialize: asIs,
      responseDeserialize: asIs,
    },
  ]);
  return Object.fromEntries(methods);
}

function handlerOf(method: DescMethod, dispatch: Dispatch): grpc.UntypedHandleCall {
  return async (call: Call, respond: grpc.sendUnaryData<Buffer>): Promise<void> => {
    const end = timeCall(method);
    const trailers = new grpc.Metadata();
    const gone = new AbortController();
    (call as EventEmitter).once('cancelled', () => gone.abort(callEnded));
    const encode = (response: Message): Buffer => {
      const { buffer, byteOffset, length } = toBinary(method.output, response);
      return Buffer.from(buffer, byteOffset, length);
    };
    try {
      const request = 'request' in call ? parse(method, call.request) : parseEach(method, call);
      const incoming: IncomingCall = {
        method,
        header: (name) => (name === 'host' ? call.getHost() : call.metadata.get(name)[0]?.toString()),
        peerAddress: call.getPeer().replace(/:\d+$/, ''),
        clientCertificate: call.getAuthContext().sslPeerCertificate,
        signal: gone.signal,
      };
      if (isWritable(method, call)) {
        for await (const response of dispatch.stream(incoming, request)) {
          // Once the caller has gone, the stream's next step says so.
          if (!call.write(encode(response)))
            await once(call, 'drain', { signal: gone.signal }).catch(() => {});
        }
        trailers.set(elapsedTrailer, end('OK'));
        call.end(trailers);
      } else {
        const response = encode(await dispatch.single(incoming, request));
        trailers.set(elapsedTrailer, end('OK'));
        respond(null, response, trailers);
      }
    } catch (error) {
      const failure = explained(error);
      const { code, message } = failure;
      trailers.set(elapsedTrailer, end(code));
      for (const [name, value] of Object.entries(failureHeaders(failure))) trailers.set(name, value);
      const details = Buffer.from(message).subarray(0, longestDetailsBytes).toString();
      const status = { code: statusNumber(code), details, metadata: trailers };
      if (isWritable(method, call)) call.emit('error', status);
      else respond(status);
    }
  };
}

const isWritable = (method: DescMethod, _call: Call): _call is grpc.ServerWritableStream<Buffer, Buffer> =>
  streamsResponses(method);

function parse(method: DescMethod, body: Buffer): Message {
  try {
    return fromBinary(method.input, body);
  } catch (cause) {
    throw new TorporError({
      code: 'INVALID_ARGUMENT',
      reason: 'MALFORMED_REQUEST',
      message: `The request is not a ${method.input.typeName}: ${messageOf(cause)}.`,
    });
  }
}

async function* parseEach(method: DescMethod, bodies: Readable): AsyncGenerator<Message> {
  // The responses may go on after the last request.
  for await (const body of bodies.iterator({ destroyOnReturn: false })) yield parse(method, body);
}

function reflection(): ReflectionService {
  const withImports = (file: DescFile): DescFile[] => [file, ...file.dependencies.flatMap(withImports)];
  const files = new Set([...publicServices, Health].flatMap(({ file }) => withImports(file)));
  const fileDescriptorProtos = [...files].map(({ proto }) =>
    Buffer.from(toBinary(FileDescriptorProtoSchema, proto)),
  );
  return new ReflectionService({ torpor: { fileDescriptorProtos } as never });
}
