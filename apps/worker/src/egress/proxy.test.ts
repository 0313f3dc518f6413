import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import * as http2 from 'node:http2';
import { connect, createServer } from 'node:net';
import { Duplex } from 'node:stream';
import * as tls from 'node:tls';
import { create } from '@bufbuild/protobuf';
import { Dialer } from '#egress';
import { GetEgressRulesResponseSchema } from '#protocol';
import { eventually, makeCertificate, Outside } from '#test-harness';
import { Instance } from '../instances/instance.js';
import { ActorGate } from './actor-gate.js';
import { answerQuery } from './dns.js';
import { serverNameIn } from './proxy/client-hello.js';
import { serveConnection } from './proxy/connection.js';
import { withCredentials } from './proxy/request-head.js';

const outside = new Outside();
beforeAll(() => outside.start());
afterAll(() => outside.stop());
beforeEach(() => {
  outside.requests.length = 0;
});

const authority = () => readFileSync(outside.authority.certFile, 'utf8');
const helloFor = (servername) =>
  new Promise((write) => tls.connect({ servername, socket: new Duplex({ read() {}, write }) }));

/** A proxy whose rules allow api.outside.test, and a way to connect to it as a program would. */
async function startProxy(kind = 'http') {
  const worker = { leaseIsTrusted: true, identityAnswers: true };
  const templateRules = [{ [kind]: { hostnames: ['api.outside.test'], ports: { all: {} } } }];
  const rules = async () =>
    worker.identityAnswers
      ? create(GetEgressRulesResponseSchema, { revision: '1', templateRules })
      : Promise.reject(new Error('No answer.'));
  const certificate = async () => {
    const { certFile, keyFile } = makeCertificate({
      issuer: outside.authority,
      names: 'DNS:api.outside.test',
    });
    return tls.createSecureContext({ cert: readFileSync(certFile), key: readFileSync(keyFile) });
  };
  const instance = new Instance({ atespace: 'test', name: 'a', uid: '1' }, 1, '', {}, {});
  const gate = new ActorGate(instance.connections, {
    identity: { rules, certificate },
    refusals: { report() {} },
    leaseIsTrusted: () => worker.leaseIsTrusted,
    dialer: new Dialer({
      allowedRanges: [outside.address],
      hosts: [['api.outside.test', outside.address]],
      resolvers: [],
      extraAuthorities: [authority()],
    }),
  });
  const server = createServer({ allowHalfOpen: true }, (socket) =>
    serveConnection(
      socket.on('error', () => {}),
      outside.ports[kind],
      gate,
    ),
  );
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const { port } = server.address();
  function send(bytes) {
    const socket = connect(port, '127.0.0.1').on('error', () => {});
    const call = { socket, received: '', closed: new Promise((resolve) => socket.on('close', resolve)) };
    socket.on('data', (more) => {
      call.received += more;
    });
    socket.write(bytes);
    return call;
  }
  async function answerTo(bytes) {
    const call = send(bytes);
    await call.closed;
    return call.received;
  }
  return { worker, gate, instance, port, send, answerTo };
}

const get = (target, fields = 'Host: api.outside.test\r\nConnection: close') =>
  `GET ${target} HTTP/1.1\r\n${fields}\r\n\r\n`;

describe('a worker whose lease is not trusted', () => {
  it('lets no request out, until it is trusted again', async () => {
    const { worker, answerTo } = await startProxy();
    expect(await answerTo(get('/hello'))).toMatch(/^HTTP\/1.1 200/);
    worker.leaseIsTrusted = false;
    expect(await answerTo(get('/hello'))).toMatch(/^HTTP\/1.1 503.*lost touch with the cluster/s);
    expect(outside.requests).toHaveLength(1);
    worker.leaseIsTrusted = true;
    expect(await answerTo(get('/hello'))).toMatch(/^HTTP\/1.1 200/);
  });

  it('passes no further byte on an open connection', async () => {
    const { worker, send } = await startProxy();
    const call = send(
      `${get('/', 'Host: api.outside.test\r\nConnection: Upgrade\r\nUpgrade: websocket')}before`,
    );
    await eventually(() => expect(call.received).toContain('before'));
    worker.leaseIsTrusted = false;
    call.socket.write('after');
    await call.closed;
    expect(call.received).toMatch(/before$/);
  });
});

it('holds traffic back while its rules cannot be renewed', async () => {
  const { worker, gate, send, answerTo } = await startProxy();
  await answerTo(get('/hello'));
  worker.identityAnswers = false;
  await eventually(() => expect(gate.isOpen).toBe(false));
  const refresh = jest.spyOn(gate.clearance, 'refresh');
  const call = send(get('/hello'));
  await eventually(() => expect(refresh.mock.calls.length).toBeGreaterThan(1));
  expect(outside.requests).toHaveLength(1);
  worker.identityAnswers = true;
  await call.closed;
  expect(call.received).toMatch(/hello$/);
});

it.each([
  ['two hosts', get('http://other.outside.test/hello'), 400],
  ['two Host fields', get('/hello', 'Host: api.outside.test\r\nHost: b.test\r\nConnection: close'), 400],
  ['no host', get('/hello', 'Connection: close'), 403],
  ['CONNECT', get('api.outside.test:80').replace('GET', 'CONNECT'), 400],
  [
    'two framings',
    get('/echo', 'Host: api.outside.test\r\nContent-Length: 1\r\nTransfer-Encoding: chunked'),
    400,
  ],
  ['another protocol', 'SSH-2.0-client\r\n', 400],
])('refuses a request with %s', async (_, request, status) => {
  expect(await (await startProxy()).answerTo(request)).toContain(`HTTP/1.1 ${status}`);
  expect(outside.requests).toEqual([]);
});

it('judges each request of a connection, also after one that asks for HTTP/2', async () => {
  const first = get('/hello', 'Host: api.outside.test\r\nConnection: Upgrade\r\nUpgrade: h2c');
  const call = (await startProxy()).send(first);
  await eventually(() => expect(call.received).toMatch(/^HTTP\/1.1 200.*hello$/s));
  call.socket.write(get('/hello', 'Host: other.outside.test\r\nConnection: close'));
  await call.closed;
  expect(call.received).toContain('HTTP/1.1 403');
  expect(outside.requests.map(({ headers }) => headers.upgrade)).toEqual([undefined]);
});

describe('a program that hangs up', () => {
  it.each(['application/grpc', 'text/plain'])('ends its %s request over HTTP/2', async (type) => {
    const { instance, port } = await startProxy('https');
    const session = http2.connect(`https://127.0.0.1:${port}`, {
      servername: 'api.outside.test',
      ca: authority(),
    });
    const head = {
      ':method': 'POST',
      ':authority': 'api.outside.test',
      ':path': '/hold',
      'content-type': type,
    };
    await once(session.request(head).end(), 'data');
    expect(instance.activity.requestCount).toBe(1);
    session.destroy();
    await eventually(
      () => expect([instance.activity.requestCount, outside.held.size]).toEqual([0, 0]),
      20_000,
    );
  });

  it('is not waited for in a TLS handshake', async () => {
    const { socket } = (await startProxy('https')).send(await helloFor('api.outside.test'));
    await once(socket, 'data');
    socket.end();
    await eventually(() => expect(socket.closed).toBe(true), 20_000);
  });
});

it('reads the server name of a ClientHello, however it is split', async () => {
  const hello = await helloFor('api.outside.test');
  const record = (part) =>
    Buffer.concat([Buffer.from([22, 3, 1, part.length >> 8, part.length & 255]), part]);
  const split = Buffer.concat([hello.subarray(5, 7), hello.subarray(7)].map(record));
  for (const bytes of [hello, split]) {
    expect(serverNameIn(bytes)).toBe('api.outside.test');
    for (let length = 0; length < bytes.length; length++)
      expect(serverNameIn(bytes.subarray(0, length))).toBeUndefined();
  }
  expect(serverNameIn(await helloFor(undefined))).toBe('');
  expect(() => serverNameIn(record(Buffer.from([1, 0, 0, 1, 0])))).toThrow('malformed');
});

it('sends no override beside a credential, however it is spelt', () => {
  const sent = (...fields) => withCredentials({ method: 'GET', fields }, [['Key', 'k']]).fields.flat();
  expect(sent(['X-Forwarded-Host', 'b'], ['x_host', 'b'], ['Accept', 'a'])).toEqual([
    'Accept',
    'a',
    'Key',
    'k',
  ]);
  expect(() => sent(['X_HTTP_Method', 'trace'])).toThrow('TRACE is not sent');
});

it('drops a datagram that is no query', async () => {
  for (const datagram of [Buffer.alloc(0), Buffer.alloc(12), Buffer.alloc(40, 0xc0), Buffer.alloc(600)])
    expect(await answerQuery(datagram, async () => '127.0.0.2')).toBeUndefined();
});
