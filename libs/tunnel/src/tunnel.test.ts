import { createPublicKey, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { Duplex, PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import * as fc from 'fast-check';
import { TorporError } from '#errors';
import {
  type CertificateFiles,
  eventually,
  makeCertificate,
  openssl,
  temporaryDirectory,
} from '#test-harness';
import {
  createTunnelServer,
  type Issue,
  routerUri,
  type Tunnel,
  TunnelCertificate,
  type TunnelDialler,
  TunnelPool,
  workerUri,
} from './index.js';
import { encodeFrame, Frame, FrameReader } from './wire.js';

const authority = makeCertificate();
const cleanups: (() => unknown)[] = [];
afterEach(() => {
  jest.restoreAllMocks();
  for (const cleanup of cleanups.splice(0)) cleanup();
});

const issuing =
  (uri: string, issuer: CertificateFiles = authority): Issue =>
  async (der) => {
    const [keyFile, extensions] = ['key.pem', 'extensions'].map((name) => join(temporaryDirectory(), name));
    const key = createPublicKey({ key: Buffer.from(der), format: 'der', type: 'spki' });
    writeFileSync(keyFile, key.export({ type: 'spki', format: 'pem' }));
    writeFileSync(extensions, `subjectAltName=URI:${uri}`);
    const certificatePem = openssl([
      ...[
        'x509',
        '-new',
        '-subj',
        '/CN=leaf',
        '-days',
        '1',
        '-force_pubkey',
        keyFile,
        '-extfile',
        extensions,
      ],
      ...['-CA', issuer.certFile, '-CAkey', issuer.keyFile],
    ]);
    return { certificatePem, authorityPem: readFileSync(authority.certFile, 'utf8') };
  };

function kept(issue: Issue, file?: string) {
  const certificate = new TunnelCertificate(issue, file);
  const stop = new AbortController();
  certificate.keepFresh(stop.signal).catch(() => {});
  cleanups.push(() => stop.abort());
  return certificate;
}

const echo: TunnelDialler = async () => new PassThrough();

async function pair(dial = echo, { router = issuing(routerUri), worker = issuing(workerUri('w')) } = {}) {
  const certificates = [kept(router), kept(worker)];
  for (const certificate of certificates) await certificate.arrivesWithin(60_000);
  const dialled = jest.fn(dial);
  const server = createTunnelServer(certificates[1], dialled).listen(0, '127.0.0.1');
  const links: Socket[] = [];
  await once(
    server.on('connection', (socket) => links.push(socket)),
    'listening',
  );
  const { port } = server.address() as AddressInfo;
  const pool = new TunnelPool(certificates[0]);
  cleanups.push(
    () => server.close(),
    () => pool.close(),
  );
  const open = (address = `127.0.0.1:${port}`, signal = new AbortController().signal) =>
    pool.open({ worker: 'w', address, uid: 'u', epoch: 1, port: 80, signal });
  async function exchange(bytes: Buffer | string = 'hello', address?: string) {
    const tunnel = await open(address);
    const answer = await buffer(tunnel.end(bytes));
    expect(answer.equals(Buffer.from(bytes))).toBe(true);
  }
  return { open, exchange, links, dialled, port, router: certificates[0] };
}

it('reads frames however they are cut', () => {
  fc.assert(
    fc.property(fc.uint8Array(), fc.integer({ min: 1, max: 20 }), (data, size) => {
      const bytes = Buffer.concat([
        encodeFrame(Frame.open, [Buffer.from('{}')]),
        encodeFrame(Frame.data, [Buffer.from(data)]),
        encodeFrame(Frame.close),
      ]);
      const reader = new FrameReader();
      const frames = [];
      for (let at = 0; at < bytes.length; at += size)
        frames.push(...reader.read(bytes.subarray(at, at + size)));
      expect([frames.shift(), frames.pop()]).toEqual([
        [Frame.open, Buffer.from('{}')],
        [Frame.close, Buffer.alloc(0)],
      ]);
      expect(Buffer.concat(frames.map(([, body]) => body))).toEqual(Buffer.from(data));
    }),
  );
});

it('carries many tunnels over few links, each whole and with its half-close', async () => {
  const { exchange, links } = await pair();
  for (let turn = 0; turn < 100; turn++) await exchange(`${turn}`);
  expect(links.length).toBeLessThan(10);
  await exchange(randomBytes(4_000_000));
  await Promise.all(Array.from({ length: 100 }, () => exchange(randomBytes(1000))));
});

it("refuses a waiting crowd when the router's certificate expires between its handshakes", async () => {
  const { open, router } = await pair();
  const crowd = Promise.allSettled(Array.from({ length: 40 }, () => open()));
  jest.spyOn(router, 'context', 'get').mockImplementation(() => {
    throw new TorporError({ code: 'UNAVAILABLE', reason: 'NO_TUNNEL_CERTIFICATE', message: 'Expired.' });
  });
  const outcomes = (await crowd).map(({ reason }) => reason?.reason ?? 'opened');
  expect(new Set(outcomes)).toEqual(new Set(['opened', 'NO_TUNNEL_CERTIFICATE']));
});

it("passes on a refusal, and gives the next tunnel nothing of the last one's", async () => {
  const { open, exchange, dialled } = await pair();
  dialled.mockRejectedValueOnce(
    new TorporError({ code: 'UNAVAILABLE', reason: 'PORT_CLOSED', message: 'No.' }),
  );
  await expect(open()).rejects.toMatchObject({ reason: 'PORT_CLOSED', message: 'No.' });
  for (let turn = 0; turn < 20; turn++) {
    const left = await open();
    left.write(randomBytes(50_000));
    left.destroy();
    await exchange();
  }
});

it('holds a sender back while the actor reads nothing, and ends the tunnel when that sender leaves', async () => {
  const actor = new Duplex({ read: () => {}, write: () => {} });
  const { open, exchange, dialled } = await pair();
  dialled.mockResolvedValueOnce(actor);
  const tunnel = await open();
  for (let megabyte = 0; megabyte < 64; megabyte++) tunnel.write(Buffer.alloc(2 ** 20));
  await eventually(() => expect(actor.writableNeedDrain).toBe(true));
  await exchange(randomBytes(1_000_000));
  expect(tunnel.writableLength).toBeGreaterThan(2 ** 24);
  expect(actor.writableLength).toBeLessThan(2 ** 20);
  tunnel.abandon();
  await once(actor, 'close');
});

it('fails a tunnel whose link is lost, and replaces a kept link that is lost or silent', async () => {
  const { open, exchange, links, port } = await pair();
  const tunnel = await open();
  links[0].destroy();
  await expect(buffer(tunnel)).rejects.toMatchObject({ code: 'ECONNRESET' });

  const cables: Socket[] = [];
  const network = createServer((near) => {
    const far = connect(port, '127.0.0.1');
    cables.push(
      near.on('error', () => {}),
      far.on('error', () => {}),
    );
    near.pipe(far).pipe(near);
  }).listen(0, '127.0.0.1');
  cleanups.push(
    () => network.close(),
    () => cables.map((cable) => cable.destroy()),
  );
  await once(network, 'listening');
  const address = `127.0.0.1:${(network.address() as AddressInfo).port}`;
  for (const fault of [(cable: Socket) => cable.destroy(), (cable: Socket) => cable.unpipe().pause()]) {
    for (let turn = 0; turn < 3; turn++) await exchange('before', address);
    cables.forEach(fault);
    await exchange('after', address);
  }
});

it('tells the worker of each further request, until that winds the tunnel up', async () => {
  const tunnels: Tunnel[] = [];
  const anotherRequest = jest.fn();
  const { open, dialled } = await pair(async (_target, tunnel) => {
    tunnels.push(tunnel);
    tunnel.onAnotherRequest(anotherRequest);
    return new PassThrough();
  });
  const router = await open();
  const ask = async (question: string) => {
    router.beginAnotherRequest();
    router.write(question);
    expect(`${(await once(router, 'data'))[0]}`).toBe(question);
  };
  await ask('one');
  expect(router.takesAnotherRequest).toBe(true);
  tunnels[0].windUp();
  await ask('crossing');
  expect([router.takesAnotherRequest, anotherRequest.mock.calls.length]).toEqual([false, 2]);

  dialled.mockImplementationOnce(async (_target, tunnel) => {
    tunnel.windUp();
    return new PassThrough();
  });
  expect((await open()).takesAnotherRequest).toBe(false);
});

const stranger = makeCertificate();
it.each([
  ['another worker answers', { worker: issuing(workerUri('other')) }, /is not the worker "w"/],
  ["a router's certificate answers", { worker: issuing(routerUri) }, /is not the worker "w"/],
  ['the worker is from another authority', { worker: issuing(workerUri('w'), stranger) }, /certificate/],
  ["a worker's certificate calls", { router: issuing(workerUri('w')) }, /cannot be reached/],
  ['the router is from another authority', { router: issuing(routerUri, stranger) }, /cannot be reached/],
])('reaches no actor when %s', async (_what, issuers, message) => {
  const { open, dialled } = await pair(echo, issuers);
  await expect(open()).rejects.toMatchObject({
    reason: 'WORKER_UNREACHABLE',
    message: expect.stringMatching(message),
  });
  expect(dialled).not.toHaveBeenCalled();
});

it('opens no tunnel on a kept link once the certificates have expired', async () => {
  const { open, exchange } = await pair();
  await exchange();
  await exchange();
  jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 2 * 86_400_000);
  await expect(open()).rejects.toMatchObject({ reason: 'NO_TUNNEL_CERTIFICATE' });
});

it('renews a certificate before its end, and goes on with the last one while identity is down', async () => {
  const file = join(temporaryDirectory(), 'certificate.json');
  jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 86_400_000 - 10_000);
  const issue = jest.fn(issuing(routerUri));
  const certificate = kept(issue, file);
  await certificate.arrivesWithin(60_000);
  const first = certificate.context;
  issue.mockRejectedValueOnce(new Error('identity is down')).mockImplementationOnce((...request) => {
    expect(certificate.context).toBe(first);
    return issuing(routerUri)(...request);
  });
  await eventually(() => expect(certificate.context).not.toBe(first));
  expect(issue).toHaveBeenCalledTimes(3);

  const down = () => Promise.reject(new Error('identity is down'));
  const [restarted, fresh] = [kept(down, file), kept(down)];
  await eventually(() => restarted.checkHealth());
  await eventually(() => expect(fresh.checkHealth()).rejects.toThrow('identity is down'));
});

it.each(['to the actor', 'from the actor', 'an end from the actor'])(
  'cuts an open tunnel, and passes nothing on, once its guard says no: %s',
  async (what) => {
    let allowed = true;
    const passed: string[] = [];
    const actor = new Duplex({
      read: () => {},
      write(bytes, _encoding, done) {
        passed.push(`${bytes}`);
        this.push('answer');
        done();
      },
    });
    const { open } = await pair(async (_target, tunnel) => {
      tunnel.guard(() => allowed);
      return actor;
    });
    const router = await open();
    router.on('data', (bytes) => passed.push(`${bytes}`)).write('question');
    await once(router, 'data');

    allowed = false;
    if (what === 'to the actor') router.write('late');
    else actor.push(what === 'from the actor' ? 'late' : null);
    await expect(once(router, 'end')).rejects.toMatchObject({ code: 'ECONNRESET' });
    expect(passed).toEqual(['question', 'answer']);
    expect(actor.destroyed).toBe(true);
  },
);
