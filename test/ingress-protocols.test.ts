import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { cpSync } from 'node:fs';
import { request } from 'node:http';
import { connect as connectHttp2 } from 'node:http2';
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Client, credentials, Metadata, status } from '@grpc/grpc-js';
import WebSocket from 'ws';
import { endsWithin } from '#concurrency';
import { eventually, ref, temporaryDirectory, useInstallation } from '#test-harness';
import { packageRoot } from '#toolchain';

// With parking off, which shows that a wake does not depend on it.
const site = useInstallation({ args: ['--workers', '1'], env: { TORPOR_PARKING_LIMIT: '0' } });

const token = () => site.torpor.connection().token;
const address = () => new URL(site.torpor.connection().ingress).host;
const to = (name: string) => ({ 'ate-target-actor': `test/${name}`, 'torpor-token': token() });
const notes = () => site.json('web', { path: '/notes' });
const applySettings = (name: string, settings: object) =>
  site.api.settings.applyActorSettings({ settings: { metadata: ref(name), ...settings } });

let grpc: Client;

beforeAll(async () => {
  const folder = join(temporaryDirectory(), 'protocols');
  cpSync(join(packageRoot(), 'test/programs/protocols'), folder, { recursive: true });
  cpSync(join(packageRoot(), 'node_modules/ws'), join(folder, 'node_modules/ws'), { recursive: true });
  await site.createTemplate('protocols', {}, { image: await site.pack(folder, ['node']) });
  for (const name of ['web', 'rpc']) await site.createActor(name, 'protocols');
  await applySettings('rpc', { port: 50051 });
  grpc = new Client(address(), credentials.createInsecure(), { 'grpc.enable_http_proxy': 0 });
});
afterAll(() => grpc?.close());

const dial = () => connect(Number(address().split(':')[1]), '127.0.0.1');

function head(line: string, headers: object = to('web')) {
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
  return `${line}\r\n${lines.join('')}\r\n`;
}

/** All that comes back until the router closes the connection. */
function exchange(bytes: string, socket = dial()) {
  socket.write(bytes);
  return text(socket);
}

async function openWebSocket(path = '/') {
  const socket = new WebSocket(`ws://${address()}${path}`, { headers: to('web') });
  await once(socket, 'open');
  return socket;
}

async function echoOf(socket: WebSocket, message: string | Buffer) {
  socket.send(message);
  const [data, isBinary] = await once(socket, 'message');
  return isBinary ? data.toString('hex') : `text ${data}`;
}

const asIs = (bytes: Buffer) => bytes;

function startCall(method: string, headers: Record<string, string> = to('rpc')) {
  const metadata = new Metadata();
  for (const [name, value] of Object.entries(headers)) metadata.set(name, value);
  const call = grpc.makeBidiStreamRequest(`/test.Test/${method}`, asIs, asIs, metadata);
  const ended = new Promise<{ code: number; details: string; metadata: Metadata }>((resolve) =>
    call.on('error', () => {}).on('status', resolve),
  );
  return { call, ended };
}

describe('an upgrade', () => {
  it('to WebSocket wakes a sleeper, and echoes text and binary', async () => {
    expect(await site.stateOf('web')).toBe('SUSPENDED');
    const socket = await openWebSocket();
    expect(await echoOf(socket, 'grüße')).toBe('text grüße');
    const bulk = randomBytes(2 * 1024 * 1024);
    expect((await echoOf(socket, bulk)) === bulk.toString('hex')).toBe(true);
    socket.close(4000);
    expect((await once(socket, 'close'))[0]).toBe(4000);
    await eventually(async () => expect(await notes()).toContain('closed with 4000'));
    expect(JSON.stringify(await notes())).not.toContain(token());
  });

  it('may be to any protocol, and keeps the bytes that come with its answer', async () => {
    const { outgoing } = site.open('web', { headers: { connection: 'upgrade', upgrade: 'echo' } });
    const [, socket, first] = await once(outgoing.end(), 'upgrade');
    expect(first + (await text(socket.end('there')))).toBe('hello there');
  });

  it('is refused by the actor or the router in plain HTTP', async () => {
    const headers = { connection: 'upgrade', upgrade: 'websocket' };
    expect(await site.call('web', { path: '/refused', headers })).toMatchObject({
      status: 403,
      body: 'not you',
    });
    expect(await site.call('nobody', { headers })).toMatchObject({ status: 404 });
  });

  it.each([
    ['to h2c', 'h2c', undefined],
    ['with a body', 'echo', 'content'],
  ])('%s is served as an ordinary request', async (_, upgrade, body) => {
    const headers = { connection: 'upgrade', upgrade };
    const seen = await site.json('web', { path: '/request', method: 'POST', headers, body });
    expect(seen.body).toBe(body ?? '');
    expect(seen.headers).not.toHaveProperty('upgrade');
  });
});

describe('HTTP/1', () => {
  it('does not buffer an event stream', async () => {
    const { outgoing, response } = site.open('web', { path: '/events' });
    outgoing.end();
    const events = (await response)[Symbol.asyncIterator]();
    for (const body of ['one', 'two']) {
      await site.call('web', { path: '/publish', method: 'POST', body });
      expect(String((await events.next()).value)).toBe(`data: ${body}\n\n`);
    }
    outgoing.destroy();
    await eventually(async () => expect(await notes()).toContain('events closed'));
  });

  it('asks for the body only of a caller that may send it', async () => {
    const options = { path: '/request', method: 'PUT', headers: { expect: '100-continue' } };
    const allowed = site.open('web', options);
    await once(allowed.outgoing, 'continue');
    allowed.outgoing.end('content');
    expect(JSON.parse(await text(await allowed.response)).body).toBe('content');

    const headers = { host: 'a', ...to('nobody'), expect: '100-continue', 'content-length': 5 };
    expect(await exchange(head('PUT / HTTP/1.1', headers))).toMatch(/^HTTP\/1.1 404/);
  });

  it('passes trailers both ways, less the token, and 1xx answers', async () => {
    const upload = site.open('web', { path: '/request', method: 'POST' });
    upload.outgoing.write('content');
    upload.outgoing.addTrailers({ 'x-sum': '7', 'torpor-token': token() });
    upload.outgoing.end();
    expect(JSON.parse(await text(await upload.response)).trailers).toEqual({ 'x-sum': '7' });

    const { outgoing, response } = site.open('web', { path: '/trailers' });
    const [hints] = await once(outgoing.end(), 'information');
    expect(hints).toMatchObject({ statusCode: 103, headers: { link: '</style.css>; rel=preload' } });
    expect(await text(await response)).toBe('body');
    expect((await response).trailers).toEqual({ 'x-sum': '42' });
  });

  it('answers HEAD, and HTTP/1.0 without a host, chunks or 1xx', async () => {
    const { status, body, headers } = await site.call('web', { path: '/request', method: 'HEAD' });
    expect([status, body, Number(headers['content-length']) > 0]).toEqual([200, '', true]);
    expect(await exchange(head('GET /trailers HTTP/1.0'))).toMatch(/^HTTP\/1.1 200 .*\r\n\r\nbody$/s);
  });

  it('keeps bytes beyond ASCII in headers, and a body framed behind very many', async () => {
    const filler = Object.fromEntries(Array.from({ length: 2100 }, (_, index) => [`x${index}`, '']));
    const headers = { ...filler, 'x-name': 'é', 'transfer-encoding': 'chunked' };
    const { outgoing, response } = site.open('web', { path: '/request', method: 'DELETE', headers });
    outgoing.end(Buffer.from('content'));
    expect(JSON.parse(await text(await response))).toMatchObject({
      body: 'content',
      headers: { 'x-name': 'é' },
    });
  });

  it('answers pipelined requests in order', async () => {
    const headers = { host: 'a', ...to('web') };
    const last = head('GET /early HTTP/1.1', { ...headers, connection: 'close' });
    expect(await exchange(head('GET /healthz HTTP/1.1', headers) + last)).toMatch(/ 200 .*ok.* 413 /s);
  });

  it('delivers an answer that comes before the body has been read', async () => {
    const body = Buffer.alloc(16 * 1024 * 1024);
    const headers = { host: 'a', ...to('web'), connection: 'close', 'content-length': body.length };
    const socket = dial();
    socket.write(head('POST /early HTTP/1.1', headers));
    await new Promise((resolve) => socket.write(body, resolve));
    expect(await text(socket)).toMatch(/^HTTP\/1.1 413 .*too large/s);
  });

  it('gives the next caller its own answer after an aborted request', async () => {
    const { outgoing, response } = site.open('web', {
      path: '/request',
      method: 'POST',
      headers: { expect: '100-continue' },
    });
    await once(outgoing, 'continue');
    await new Promise((resolve) => outgoing.write('half', resolve));
    outgoing.destroy();
    await expect(response).rejects.toThrow();
    expect(await site.json('web', { path: '/request', method: 'POST', body: 'mine' })).toMatchObject({
      body: 'mine',
    });
    await eventually(async () => expect(await notes()).toContain('upload aborted'));
  });
});

describe('a malformed answer', () => {
  const asking = (answer: string) => ({ 'x-answer': Buffer.from(answer, 'latin1').toString('base64') });

  it.each([
    '',
    'nonsense\r\n\r\n',
    'HTTP/1.1 099 Low\r\n\r\n',
    'HTTP/1.1 999 High\r\n\r\n',
    'HTTP/1.1 101 Unasked\r\n\r\n',
    'HTTP/1.1 101 Unasked\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n',
    'HTTP/1.1 200 OK\r\nBad Name: 1\r\n\r\n',
    'HTTP/1.1 200 OK\r\nX: \x01\r\n\r\n',
    'HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab',
    'HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\nab',
    'HTTP/1.1 102 Wait\r\n\r\n'.repeat(101),
  ])('gives 502 (%#)', async (answer) => {
    expect(await site.call('web', { path: '/raw', headers: asking(answer) })).toMatchObject({
      status: 502,
      headers: { 'torpor-reason': 'BROKEN_ANSWER' },
    });
  });

  it.each([
    'HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nab',
    'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\nnonsense',
  ])('that has begun is broken off (%#)', async (answer) => {
    await expect(site.call('web', { path: '/raw', headers: asking(answer) })).rejects.toThrow();
  });

  it('never ends the router, in either version of HTTP', async () => {
    const session = connectHttp2(site.torpor.connection().ingress);
    for (const answer of [
      'HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\nHTTP/1.1 200 OK\r\n\r\n',
      'HTTP/1.1 200 OK\r\nTrailer: x\r\nContent-Length: 0\r\nEtag: a\r\nEtag: b\r\n\r\n',
      'HTTP/1.1 200 OK\r\nContent-Length: 0\r\nContent-Disposition: \xe9\r\n__proto__: a\r\n\r\n',
      'HTTP/1.1 103 Hints\r\nContent-Length: 3\r\nConnection: x\r\n\r\nHTTP/1.1 204 None\r\n\r\nab',
      'HTTP/1.1 205 Reset\r\nContent-Length: 2\r\n\r\nab',
      'HTTP/1.1 304 Same\r\nTransfer-Encoding: chunked\r\nTrailer: x\r\n\r\n',
      'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nTE: x\r\nConnection: y\r\n\r\n',
    ]) {
      await site.call('web', { path: '/raw', headers: asking(answer) }).catch(() => {});
      const stream = session.request({ ':path': '/raw', ...to('web'), ...asking(answer) });
      await new Promise((resolve) => stream.on('error', resolve).on('close', resolve).resume());
    }
    expect(await text(session.request({ ':path': '/healthz', ...to('web') }))).toBe('ok');
    session.close();
  });
});

describe('HTTP/2', () => {
  it('reaches the actor as HTTP/1.1, with trailers, and is refused like any request', async () => {
    const session = connectHttp2(site.torpor.connection().ingress);
    const headers = { ':authority': 'web.test.localhost', 'torpor-token': token() };
    const seen = await text(session.request({ ...headers, ':method': 'PUT', ':path': '/request' }).end('hi'));
    expect(JSON.parse(seen)).toMatchObject({
      httpVersion: '1.1',
      body: 'hi',
      headers: { host: 'web.test.localhost' },
    });
    expect(seen).not.toContain(token());

    const download = session.request({ ...headers, ':path': '/trailers' });
    const [[trailers], body] = await Promise.all([once(download, 'trailers'), text(download)]);
    expect([body, trailers['x-sum']]).toEqual(['body', '42']);
    expect(await text(session.request({ ...headers, ':method': 'HEAD', ':path': '/request' }))).toBe('');

    const [refusal] = await once(
      session.request({ ':authority': 'web.test.localhost' }).resume(),
      'response',
    );
    expect(refusal).toMatchObject({ ':status': 401, 'torpor-reason': 'TOKEN_MISSING' });
    session.close();
  });

  it('never passes a cancelled upload on as a whole one', async () => {
    const aborts = async () => (await notes()).filter((note: unknown) => note === 'upload aborted').length;
    const before = await aborts();
    const session = connectHttp2(site.torpor.connection().ingress);
    const upload = session.request({
      ...to('web'),
      ':method': 'PUT',
      ':path': '/request',
      expect: '100-continue',
    });
    await once(upload, 'continue');
    await new Promise((resolve) => upload.write('half', resolve));
    session.destroy();
    await eventually(async () => expect(await aborts()).toBe(before + 1));
  });
});

describe('a gRPC call', () => {
  it('wakes a sleeper, streams both ways and ends with its trailers', async () => {
    const { call, ended } = startCall('Echo');
    for (const message of [Buffer.from('one'), randomBytes(2 * 1024 * 1024)]) {
      call.write(message);
      expect(message.equals((await once(call, 'data'))[0])).toBe(true);
    }
    call.end();
    const { code, metadata } = await ended;
    expect([code, metadata.get('x-sum')]).toEqual([status.OK, ['42']]);
  });

  it('carries its metadata, less the token', async () => {
    const { call, ended } = startCall('Headers', { ...to('rpc'), 'x-mine': 'yes' });
    const seen = String((await once(call.end(), 'data'))[0]);
    expect(JSON.parse(seen)).toMatchObject({ 'x-mine': 'yes', te: 'trailers' });
    expect(seen).not.toContain(token());
    expect((await ended).code).toBe(status.OK);
  });

  it.each([
    ['Fail', 'rpc', status.FAILED_PRECONDITION, 'not now'],
    ['Drop', 'rpc', status.UNAVAILABLE, 'no whole answer'],
    ['Echo', 'web', status.UNAVAILABLE, 'no whole answer'],
    ['Echo', 'nobody', status.NOT_FOUND, 'There is no actor "test/nobody"'],
  ])('of %s on %s fails with the status %d', async (method, name, code, details) => {
    const { call, ended } = startCall(method, to(name));
    call.resume();
    expect(await ended).toMatchObject({ code, details: expect.stringContaining(details) });
  });

  it('needs a token', async () => {
    const { call, ended } = startCall('Echo', { 'ate-target-actor': 'test/rpc' });
    call.resume();
    expect((await ended).code).toBe(status.UNAUTHENTICATED);
  });
});

describe('CONNECT', () => {
  async function tunnel(path: string, headers: Record<string, string> = to('web')) {
    const outgoing = request(site.torpor.connection().ingress, { method: 'CONNECT', path, headers });
    const [{ statusCode }, socket] = await once(outgoing.end(), 'connect');
    if (statusCode !== 200) socket.destroy();
    return { statusCode, socket: socket as Socket };
  }
  const get = (headers: object) => head('GET /request HTTP/1.1', { host: 'inner', ...headers });

  it('reaches another port, and routes and authorizes each request afresh', async () => {
    const { socket } = await tunnel('anything:8080');
    const answers = await exchange(
      get({}) +
        get({ 'torpor-token': 'wrong' }) +
        get({ 'ate-target-actor': 'test/nobody' }) +
        get({ ...to('rpc'), connection: 'close' }),
      socket,
    );
    expect(answers.match(/(?<=HTTP\/1.1 )\d+/g)).toEqual(['200', '401', '404', '200']);
    expect(answers.match(/"port":\d+/g)).toEqual(['"port":8080', '"port":8080']);
    expect(answers).not.toContain(token());
  });

  it('carries gRPC and WebSocket', async () => {
    const { socket } = await tunnel('web.test.localhost:50051', { 'torpor-token': token() });
    const session = connectHttp2('http://inner', { createConnection: () => socket });
    const call = session.request({
      ':method': 'POST',
      ':path': '/t/Echo',
      'content-type': 'application/grpc',
    });
    expect(await text(call.end('message'))).toBe('message');
    session.close();

    const inner = (await tunnel('anything:8080')).socket;
    const webSocket = new WebSocket('ws://inner/', { createConnection: () => inner });
    await once(webSocket, 'open');
    expect(await echoOf(webSocket, 'hi')).toBe('text hi');
    webSocket.close();
  });

  it('carries nothing but HTTP, and needs a port', async () => {
    expect(await exchange('SSH-2.0-client\r\n', (await tunnel('a:8080')).socket)).toMatch(/^HTTP\/1.1 400/);
    const nested = head('CONNECT a:80 HTTP/1.1', { host: 'a' });
    expect(await exchange(nested, (await tunnel('a:8080')).socket)).toMatch(/^HTTP\/1.1 400/);
    for (const path of ['a', 'a:0', 'a:65536']) expect((await tunnel(path)).statusCode).toBe(400);
  });

  it("opens only the settings' port of a public actor to strangers, and only while it is public", async () => {
    const stranger = { 'ate-target-actor': 'test/web' };
    await applySettings('web', { public: true });
    expect((await tunnel('a:8080', stranger)).statusCode).toBe(401);
    const { statusCode, socket } = await tunnel('a:80', stranger);
    expect(statusCode).toBe(200);
    await applySettings('web', {});
    expect(await exchange(get({ connection: 'close' }), socket)).toMatch(/^HTTP\/1.1 401/);
  });
});

it('does not retry a refused wake while parking is off', async () => {
  const workerSelector = { matchLabels: { no: 'such' } };
  await site.api.control.createActor({
    actor: { metadata: ref('nowhere'), actorTemplate: ref('workbench'), workerSelector },
  });
  expect(await site.call('nowhere')).toMatchObject({
    status: 503,
    headers: { 'torpor-reason': 'NO_SUITABLE_WORKER' },
  });
});

it('lets an actor sleep whose caller has left behind a body that it never read', async () => {
  const { outgoing, response } = site.open('web', { path: '/deaf', method: 'POST' });
  outgoing.flushHeaders();
  const { socket } = (await response).on('error', () => {});
  // Until every buffer on the way is full, and the router has stopped reading.
  const piece = Buffer.alloc(1024 * 1024);
  while (await endsWithin(new Promise((resolve) => outgoing.write(piece, resolve)), 500));
  socket.resetAndDestroy();
  await applySettings('web', { idle: { suspendAfter: '300ms' } });
  await site.untilState('web', 'SUSPENDED');
  await applySettings('web', {});
});

it('keeps an actor awake for its streams, until a suspend closes them at both ends', async () => {
  const webSocket = await openWebSocket();
  const closed = once(webSocket, 'close');
  const { outgoing, response } = site.open('web', { path: '/events' });
  outgoing.end();
  const events = text(await response);
  const { call, ended } = startCall('Echo');
  call.write(Buffer.from('one'));
  await once(call, 'data');
  const earlierNotes = (await notes()).length;

  for (const name of ['web', 'rpc']) await applySettings(name, { idle: { suspendAfter: '300ms' } });
  await site.createActor('clock');
  await applySettings('clock', { idle: { suspendAfter: '1s' } });
  await site.count('clock');
  await site.untilState('clock', 'SUSPENDED');
  expect([await site.stateOf('web'), await site.stateOf('rpc')]).toEqual(['RUNNING', 'RUNNING']);
  expect(await echoOf(webSocket, 'still')).toBe('text still');

  await Promise.all(['web', 'rpc'].map((name) => site.api.control.suspendActor({ actor: ref(name) })));
  expect((await closed)[0]).toBe(1001);
  expect(await events).toBe('');
  expect((await ended).code).toBe(status.UNAVAILABLE);
  expect((await notes()).slice(earlierNotes).sort()).toEqual(['closed with 1001', 'events closed']);
});
