import { createPublicKey, type JsonWebKey, randomUUID, verify, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { create, toBinary } from '@bufbuild/protobuf';
import { createClient } from '@connectrpc/connect';
import { createGrpcTransport, Http2SessionManager } from '@connectrpc/connect-node';
import * as grpc from '@grpc/grpc-js';
import { Client as Postgres } from 'pg';
import { isSystemError } from '#errors';
import { Bus, Nats } from '#messaging';
import { TrustService } from '#protocol';
import { ActorState, type ConnectOptions, connect, GetAtespaceRequestSchema, WorkerService } from '#sdk';
import { reserveFreePort } from '#servers';
import {
  type CertificateFiles,
  eventually,
  Installation,
  makeCertificate,
  makeSigningRequest,
  openssl,
  ref,
  refusalOf,
  spawnCli,
  temporaryDirectory,
} from '#test-harness';
import { MasterKeys, Vault } from '#vault';

const installation = new Installation();
const scratch = temporaryDirectory();
const closers: (() => unknown)[] = [];

const authority = makeCertificate();
const server = makeCertificate({ issuer: authority, names: 'IP:127.0.0.1' });
const clientFor = (uri: string) => makeCertificate({ issuer: authority, names: `URI:${uri}` });
const agentOf = (node: string) => clientFor(`spiffe://torpor.local/node/${node}`);
const operator = clientFor('spiffe://example.test/operator');

const traces: Buffer[] = [];
const collector = createServer(async (request, response) => {
  traces.push(await buffer(request));
  response.end();
});

let tlsPort: number;
let env: NodeJS.ProcessEnv;
let subject: { actor: { atespace: string; name: string }; actorUid: string };

beforeAll(async () => {
  await once(collector.listen(0, '127.0.0.1'), 'listening');
  const reservation = await reserveFreePort();
  closers.push(reservation.release);
  tlsPort = reservation.port;
  env = {
    TORPOR_TLS_PORT: String(tlsPort),
    TORPOR_TLS_CERT: server.certFile,
    TORPOR_TLS_KEY: server.keyFile,
    TORPOR_TLS_CLIENT_CA: authority.certFile,
    TORPOR_LOG_LEVEL: 'debug',
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(collector.address() as AddressInfo).port}`,
    OTEL_BSP_SCHEDULE_DELAY: '200',
  };
  await installation.start({ args: ['--workers', '1'], env });
  const certificateUris = ['spiffe://example.test/operator', 'root'];
  await installation.api.access.createUser({
    user: { metadata: { name: 'operator' }, policies: [{ policy: 'admin' }], certificateUris },
  });
  await installation.createTemplate('workbench');
  subject = { actor: ref('alice'), actorUid: `${(await installation.createActor('alice')).metadata?.uid}` };
});

afterAll(async () => {
  for (const close of closers) await close();
  await installation.stop();
  collector.close();
});

function write(content: string | Uint8Array) {
  const path = join(scratch, randomUUID());
  writeFileSync(path, content);
  return path;
}

/** Empty for a file that its server has removed since it was listed. */
function contentOf(path: string) {
  try {
    return readFileSync(path);
  } catch (error) {
    if (isSystemError(error, 'ENOENT')) return Buffer.alloc(0);
    throw error;
  }
}

function overTls(options: ConnectOptions = {}) {
  const endpoint = `grpcs://127.0.0.1:${tlsPort}`;
  const client = connect({
    endpoint,
    caFile: authority.certFile,
    data: installation.torpor.data,
    ...options,
  });
  closers.push(client.close);
  return client.control;
}

function workerService({ certFile, keyFile }: CertificateFiles) {
  const [ca, cert, key] = [authority.certFile, certFile, keyFile].map((file) => readFileSync(file));
  const baseUrl = `https://127.0.0.1:${tlsPort}`;
  const sessionManager = new Http2SessionManager(baseUrl, {}, { ca, cert, key });
  closers.push(() => sessionManager.abort());
  return createClient(WorkerService, createGrpcTransport({ baseUrl, sessionManager }));
}

async function connectNats() {
  const nats = await Nats.connect(installation.torpor.connection().nats);
  closers.push(() => nats.connection.close());
  return nats;
}

const codeOf = async (call: Promise<unknown>) => {
  const { code } = await refusalOf(call);
  return typeof code === 'number' ? grpc.status[code] : code;
};
const page = async (name: string) =>
  (await fetch(`${installation.torpor.connection().http}/.well-known/${name}`)).text();
const pemOf = (der?: Uint8Array) => new X509Certificate(der ?? '').toString();
const mintToken = (changes = {}) =>
  installation.api.control.mintActorJWT({ ...subject, audience: ['shop'], ...changes });
const mintCertificate = (certificateSigningRequest: Uint8Array, changes = {}) =>
  overTls(operator).mintActorCertificate({ ...subject, certificateSigningRequest, ...changes });

function withBadSignature(der: Uint8Array) {
  return der.with(-1, Number(der.at(-1)) ^ 1);
}

/** Checks a token against the published keys with node:crypto alone. */
async function verified(token: string) {
  const [head = '', body = '', signature = ''] = token.split('.');
  const [header, claims] = [head, body].map((part) => JSON.parse(Buffer.from(part, 'base64url').toString()));
  const key = JSON.parse(await page('jwks.json')).keys.find(({ kid }: JsonWebKey) => kid === header.kid);
  expect(key).toMatchObject({ alg: header.alg, use: 'sig' });
  expect(key).not.toHaveProperty('d');
  const isSigned = verify(
    `sha${header.alg.slice(2)}`,
    Buffer.from(`${head}.${body}`),
    { key: createPublicKey({ key, format: 'jwk' }), dsaEncoding: 'ieee-p1363' },
    Buffer.from(signature, 'base64url'),
  );
  if (!isSigned) throw new Error('The signature is wrong.');
  return { header, claims };
}

describe('tokens', () => {
  test('carry the claims of the API, under the issuer that discovery names', async () => {
    const discovery = JSON.parse(await page('openid-configuration'));
    expect(discovery).toMatchObject({
      issuer: installation.torpor.connection().http,
      jwks_uri: `${discovery.issuer}/.well-known/jwks.json`,
      id_token_signing_alg_values_supported: ['ES256'],
    });
    const before = Math.floor(Date.now() / 1000);
    const { actorJwt, expiresAt } = await mintToken({ audience: ['shop', 'bank'] });
    const { header, claims } = await verified(actorJwt);
    expect(header).toEqual({ alg: 'ES256', kid: expect.any(String), typ: 'JWT' });
    expect(claims).toEqual({
      iss: discovery.issuer,
      sub: 'atespaces:test:actors:alice',
      aud: ['shop', 'bank'],
      iat: claims.nbf + 300,
      nbf: claims.exp - 1200,
      exp: Number(expiresAt?.seconds),
      jti: expect.any(String),
      'ate.dev': { atespace: 'test', actorName: 'alice', actorUID: subject.actorUid },
    });
    expect(claims.iat).toBeGreaterThanOrEqual(before);
    expect(claims.iat).toBeLessThanOrEqual(Date.now() / 1000);

    const other = (await mintToken({ expirationSeconds: 3600n })).actorJwt;
    const longer = (await verified(other)).claims;
    expect(longer).toMatchObject({ exp: longer.iat + 3600, aud: ['shop'] });
    expect(longer.jti).not.toBe(claims.jti);
    await expect(verified(actorJwt.replace(/\..*\./, `.${other.split('.')[1]}.`))).rejects.toThrow(
      'signature',
    );
  });

  test.each([
    ['an unknown actor', { actor: ref('nobody') }, 'NOT_FOUND'],
    ['another uid', { actorUid: randomUUID() }, 'ABORTED'],
    ['no audience', { audience: [] }, 'INVALID_ARGUMENT'],
    ['too long a life', { expirationSeconds: 3601n }, 'INVALID_ARGUMENT'],
  ])('are refused for %s', async (_name, changes, code) => {
    expect(await codeOf(mintToken(changes))).toBe(code);
  });

  test('stay valid across rotations, through every algorithm', async () => {
    const tokens = [(await mintToken()).actorJwt];
    for (const algorithm of ['RS256', 'RS384', 'RS512']) {
      await installation.api.signingKeys.rotateSigningKey({ algorithm });
      tokens.push((await mintToken()).actorJwt);
    }
    const rotation = await installation.torpor.cli('keys', 'rotate');
    tokens.push((await mintToken()).actorJwt);
    const headers = (await Promise.all(tokens.map(verified))).map(({ header }) => header).reverse();
    expect(headers.map(({ alg }) => alg)).toEqual(['RS512', 'RS512', 'RS384', 'RS256', 'ES256']);
    expect(rotation).toMatchObject({ code: 0, stdout: `key ${headers[0].kid} (RS512) is active\n` });

    const rows = (await installation.torpor.cli('keys', 'list')).stdout.trim().split('\n').slice(1);
    expect(rows.map((row) => row.split(/ +/).slice(0, 3))).toEqual(
      headers.map(({ kid, alg }, index) => [kid, alg, index === 0 ? 'active' : 'retired']),
    );
    expect(await codeOf(installation.api.signingKeys.rotateSigningKey({ algorithm: 'HS256' }))).toBe(
      'INVALID_ARGUMENT',
    );
  });
});

describe('certificates', () => {
  const check = async (leaf: string, purpose: string) =>
    openssl(
      ['verify', '-x509_strict', '-purpose', purpose, '-CAfile', write(await page('actor-ca.pem'))],
      leaf,
    );
  const extensionsOf = (leaf: string) =>
    openssl(
      ['x509', '-noout', '-subject', '-ext', 'basicConstraints,keyUsage,extendedKeyUsage,subjectAltName'],
      leaf,
    )
      .trim()
      .split(/\s*\n\s*/);

  test.each([
    ['P-256', undefined],
    ['P-384', ['ec', '-pkeyopt', 'ec_paramgen_curve:P-384']],
    ['RSA', ['rsa:2048']],
    ['Ed25519', ['ed25519']],
  ])('take only the %s key from the request, and satisfy openssl', async (_name, key) => {
    const { der, keyFile } = makeSigningRequest(key);
    const before = Date.now() - 1000;
    const leaf = pemOf((await mintCertificate(der)).actorCertificates[0]);
    for (const purpose of ['sslclient', 'sslserver']) expect(await check(leaf, purpose)).toBe('stdin: OK\n');
    expect(openssl(['x509', '-noout', '-pubkey'], leaf)).toBe(openssl(['pkey', '-pubout', '-in', keyFile]));
    expect(extensionsOf(leaf)).toEqual([
      'subject=',
      'X509v3 Basic Constraints: critical',
      'CA:FALSE',
      'X509v3 Key Usage: critical',
      'Digital Signature',
      'X509v3 Extended Key Usage:',
      'TLS Web Client Authentication, TLS Web Server Authentication',
      'X509v3 Subject Alternative Name: critical',
      'URI:spiffe://substrate-actor.local/actor/test/alice',
    ]);
    const identity = /1\.3\.6\.1\.4\.1\.11129\.2\.12\.2\n.*?:(\{.*\})/.exec(
      openssl(['asn1parse'], leaf),
    )?.[1];
    expect(JSON.parse(`${identity}`)).toEqual({
      Atespace: 'test',
      ActorName: 'alice',
      ActorUid: subject.actorUid,
    });

    const { validFrom, validTo } = new X509Certificate(leaf);
    const issued = Date.parse(validFrom) + 300_000;
    expect(issued).toBeGreaterThanOrEqual(before);
    expect(issued).toBeLessThanOrEqual(Date.now());
    expect(Date.parse(validTo)).toBe(issued + 3_600_000);
  });

  test('are refused with the codes of the API', async () => {
    const { der } = makeSigningRequest();
    const request = { ...subject, certificateSigningRequest: der };
    expect(await codeOf(installation.api.control.mintActorCertificate(request))).toBe('UNAUTHENTICATED');
    expect(await codeOf(mintCertificate(der, { actor: ref('nobody') }))).toBe('NOT_FOUND');
    expect(await codeOf(mintCertificate(der, { actorUid: randomUUID() }))).toBe('ABORTED');
    expect(await codeOf(mintCertificate(withBadSignature(der)))).toBe('INVALID_ARGUMENT');
    const pem = Buffer.from(openssl(['req', '-inform', 'DER'], der));
    for (const garbage of [der.subarray(0, 50), pem, Uint8Array.of(0x30, 0)])
      expect(await refusalOf(mintCertificate(garbage))).toMatchObject({
        code: 'INTERNAL',
        reason: 'CSR_UNPARSABLE',
      });
  });

  test('have another form when a node agent asks', async () => {
    const { der } = makeSigningRequest();
    const agent = workerService(agentOf('any'));
    const mint = (certificateSigningRequest: Uint8Array, changes = {}) =>
      agent.mintAteomActorCertificate({ ...subject, certificateSigningRequest, ...changes });
    const leaf = pemOf((await mint(der)).actorCertificates[0]);
    expect(await check(leaf, 'sslclient')).toBe('stdin: OK\n');
    expect(extensionsOf(leaf).at(-1)).toBe('URI:spiffe://substrate-actor.local/ateom-for-actor/test/alice');
    expect(await codeOf(mint(der, { actorUid: randomUUID() }))).toBe('ABORTED');
    expect(await codeOf(mint(der.subarray(0, 50)))).toBe('INVALID_ARGUMENT');
    expect(await codeOf(mint(withBadSignature(der)))).toBe('INVALID_ARGUMENT');
  });

  test('for egress come from an authority of their own', async () => {
    const bus = new Bus(await connectNats());
    const bundle = (name: string) => bus.call(TrustService.method.getTrustBundle, { name });
    const { pem } = await bundle('egress-mitm.ate.dev');
    expect(openssl(['verify', '-x509_strict', '-check_ss_sig', '-CAfile', write(pem)], pem)).toBe(
      'stdin: OK\n',
    );
    const egress = new X509Certificate(pem);
    expect(egress.ca).toBe(true);
    expect(egress.verify(new X509Certificate(await page('actor-ca.pem')).publicKey)).toBe(false);
    expect(await codeOf(bundle('other'))).toBe('FAILED_PRECONDITION');
  });
});

describe('the TLS port', () => {
  test('identifies a caller by its first URI, or else by its token', async () => {
    const { token } = installation.torpor.connection();
    const principalOf = async (name: string, options: ConnectOptions) => {
      await overTls(options).createAtespace({ atespace: { metadata: { name } } });
      return (await installation.commitsOf('atespace', { atespace: '', name }))[0]?.principal;
    };
    const twoUris = makeCertificate({ issuer: authority, names: 'DNS:a.test,URI:root,URI:spiffe://a/b' });
    const noUri = makeCertificate({ issuer: authority, names: 'DNS:a.test' });
    expect(await principalOf('by-certificate', { ...twoUris, token })).toBe('user:operator');
    expect(await principalOf('by-token', { token })).toBe('root');
    expect(await principalOf('by-token-again', { ...noUri, token })).toBe('root');
  });

  test("gives a certificate no more than its user's rights", async () => {
    const { access } = installation.api;
    const uri = `spiffe://example.test/a.*.>;%_`;
    const certificate = clientFor(uri);
    expect(await refusalOf(overTls(certificate).listAtespaces({}))).toMatchObject({
      reason: 'CERTIFICATE_UNKNOWN',
    });
    const policies = [{ policy: 'readonly', atespace: 'test' }];
    await access.createUser({ user: { metadata: { name: 'viewer' }, policies, certificateUris: [uri] } });
    await overTls(certificate).getActor({ actor: subject.actor });
    expect(await codeOf(overTls(certificate).listWorkers({}))).toBe('PERMISSION_DENIED');

    expect(await codeOf(overTls(agentOf('any')).listAtespaces({}))).toBe('PERMISSION_DENIED');
    const agent = { metadata: { name: 'agent' }, certificateUris: ['spiffe://torpor.local/node/any'] };
    expect(await refusalOf(access.createUser({ user: agent }))).toMatchObject({ reason: 'URI_RESERVED' });
  });

  test('refuses a caller with neither, and a certificate from another authority', async () => {
    expect(await codeOf(overTls().listAtespaces({}))).toBe('UNAUTHENTICATED');
    const stranger = makeCertificate({
      issuer: makeCertificate(),
      names: 'URI:spiffe://example.test/operator',
    });
    expect(await refusalOf(overTls(stranger).listAtespaces({}))).toMatchObject({
      code: 'UNAUTHENTICATED',
      message: expect.stringContaining('does not accept the client certificate'),
    });
  });

  test('is reached by the CLI, which checks the server and its own files', async () => {
    const variables = {
      TORPOR_DATA: scratch,
      TORPOR_ENDPOINT: `grpcs://127.0.0.1:${tlsPort}`,
      TORPOR_CA_FILE: authority.certFile,
      TORPOR_CERT_FILE: operator.certFile,
      TORPOR_KEY_FILE: operator.keyFile,
    };
    expect(await spawnCli(['get', 'actors', '-a', 'test'], variables).ended).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('alice'),
    });
    const distrustful = overTls({ ...operator, caFile: makeCertificate().certFile });
    expect((await refusalOf(distrustful.listAtespaces({}))).message).toMatch(/certificate/);
    expect(() => overTls({ ...operator, keyFile: server.keyFile })).toThrow('its own key');
    expect(() => overTls({ caFile: operator.keyFile })).toThrow(`Cannot use ${operator.keyFile}`);
    expect(() => overTls({ endpoint: installation.torpor.connection().grpc })).toThrow('grpcs://');
  });
});

describe('WorkerService', () => {
  const worker = { name: 'worker-0' };
  const ownAgent = async () =>
    workerService(agentOf((await installation.api.control.getWorker({ worker })).nodeName));

  test('is for node agents alone', async () => {
    const request = { worker, capacity: { actors: 1 } };
    expect(await codeOf(workerService(operator).setWorkerCapacity(request))).toBe('PERMISSION_DENIED');
    const { http, token } = installation.torpor.connection();
    for (const { name } of WorkerService.methods) {
      const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
      const response = await fetch(`${http}/ateapi.WorkerService/${name}`, {
        method: 'POST',
        headers,
        body: '{}',
      });
      expect(await response.json()).toMatchObject({ code: 'permission_denied' });
    }
  });

  test("sets the capacity of the caller's own workers, and writes nothing for a repeat", async () => {
    const agent = await ownAgent();
    const request = { worker, capacity: { actors: 3 } };
    expect(await codeOf(workerService(agentOf('elsewhere')).setWorkerCapacity(request))).toBe('NOT_FOUND');
    const first = await agent.setWorkerCapacity(request);
    expect(first.worker?.status?.capacity?.actors).toBe(3);
    expect(first.worker?.status?.capacity?.resources).toBeUndefined();
    expect((await agent.setWorkerCapacity(request)).worker?.metadata).toEqual(first.worker?.metadata);
  });

  test('suspends an actor only for the worker that hosts it', async () => {
    const agent = await ownAgent();
    const request = { worker, ...subject };
    await installation.api.control.resumeActor({ actor: subject.actor });
    expect(await codeOf(workerService(agentOf('elsewhere')).requestActorSuspend(request))).toBe('NOT_FOUND');
    expect(await codeOf(agent.requestActorSuspend({ ...request, actorUid: randomUUID() }))).toBe('ABORTED');

    const hosting = await installation.api.control.getWorker({ worker });
    const neighbour = { name: 'neighbour' };
    await installation.api.control.createWorker({
      worker: { ...hosting, metadata: { ...hosting.metadata, ...neighbour } as never },
    });
    expect(await codeOf(agent.requestActorSuspend({ ...request, worker: neighbour }))).toBe('NOT_FOUND');
    expect(await installation.stateOf('alice')).toBe('RUNNING');

    expect((await agent.requestActorSuspend(request)).actor?.status?.state).toBe(ActorState.SUSPENDED);
    expect(await codeOf(agent.requestActorSuspend(request))).toBe('NOT_FOUND');
  });
});

describe('an unknown field', () => {
  const known = toBinary(
    GetAtespaceRequestSchema,
    create(GetAtespaceRequestSchema, { atespace: { name: 'test' } }),
  );
  const field15 = [0x78, 1];

  test.each([
    ['none', [...known], grpc.status.OK, /^(OK)?$/],
    ['at the top', [...known, ...field15], grpc.status.INVALID_ARGUMENT, /unknown field number 15/],
    [
      'nested',
      [0x0a, known.length, ...known.subarray(2), ...field15],
      grpc.status.INVALID_ARGUMENT,
      /atespace: unknown field number 15/,
    ],
  ])('over gRPC: %s', async (_name, bytes, code, details) => {
    const { grpc: address, token } = installation.torpor.connection();
    const client = new grpc.Client(address, grpc.credentials.createInsecure(), {
      'grpc.enable_http_proxy': 0,
    });
    closers.push(() => client.close());
    const metadata = new grpc.Metadata();
    metadata.set('authorization', `Bearer ${token}`);
    const asIs = (body: Buffer) => body;
    const call = client.makeUnaryRequest(
      '/ateapi.Control/GetAtespace',
      asIs,
      asIs,
      Buffer.from(bytes),
      metadata,
      () => {},
    );
    const [status] = await once(call, 'status');
    expect(status).toMatchObject({ code, details: expect.stringMatching(details) });
    expect(status.metadata.get('x-server-elapsed-us')).toEqual([expect.stringMatching(/^\d+$/)]);
  });

  test.each([
    ['application/json', JSON.stringify({ atespace: { name: 'test', colour: 'red' } }), /colour/],
    ['application/proto', Buffer.from([...known, ...field15]), /unknown field number 15/],
  ])('over HTTP: %s', async (type, body, message) => {
    const { http, token } = installation.torpor.connection();
    const headers = { authorization: `Bearer ${token}`, 'content-type': type };
    const response = await fetch(`${http}/ateapi.Control/GetAtespace`, { method: 'POST', headers, body });
    expect(await response.json()).toMatchObject({
      code: 'invalid_argument',
      message: expect.stringMatching(message),
    });
  });
});

test('the duration of every call is recorded, by method and status', async () => {
  await mintToken();
  await refusalOf(mintToken({ actor: ref('nobody') }));
  const metrics = await (await fetch(`${installation.torpor.connection().http}/metrics`)).text();
  for (const status of ['OK', 'NOT_FOUND']) {
    const labels = `rpc_method="ateapi.Control/MintActorJWT",rpc_response_status_code="${status}"`;
    expect(metrics).toMatch(new RegExp(`^rpc_server_call_duration\\w*_count\\{.*${labels}.* [1-9]`, 'm'));
  }
});

test('no private key is in the data of NATS, in Postgres, in a trace or in a log', async () => {
  const { torpor } = installation;
  const { actorJwt } = await mintToken();
  await eventually(() => expect(Buffer.concat(traces).includes('MintActorJWT')).toBe(true));
  const masterKey = readFileSync(join(torpor.data, 'master-key'), 'utf8').trim();
  const vault = await Vault.open(await connectNats(), MasterKeys.parse(masterKey));
  const secrets = [masterKey, actorJwt, 'PRIVATE KEY'].map((text) => Buffer.from(text));
  for (const name of ['signing-keys', 'authorities.actor', 'authorities.egress']) {
    const [, exponent = ''] = /"d":"([\w-]+)"/.exec(String(await vault.read(name))) ?? [];
    expect(exponent.length).toBeGreaterThan(40);
    const bytes = Buffer.from(exponent, 'base64url');
    secrets.push(bytes, Buffer.from(exponent), Buffer.from(bytes.toString('hex')));
  }

  const filesIn = (directory: string) =>
    readdirSync(join(torpor.data, directory), { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => contentOf(join(parentPath, name)));
  const postgres = new Postgres(torpor.connection().postgres);
  await postgres.connect();
  const { rows } = await postgres
    .query("select database_to_xml(true, false, '') as dump")
    .finally(() => postgres.end());

  // Each with something that it must hold, to show that the search reaches it.
  const places: [Buffer, string][] = [
    [Buffer.concat(filesIn('nats')), 'authorities.actor'],
    [Buffer.concat(filesIn('nats')), subject.actorUid],
    [Buffer.from(rows[0].dump), subject.actorUid],
    [Buffer.concat(traces), 'MintActorJWT'],
    [Buffer.concat([...filesIn('logs'), Buffer.from(torpor.output())]), 'identity'],
  ];
  for (const [content, marker] of places) {
    expect(content.includes(marker)).toBe(true);
    expect(secrets.filter((secret) => content.includes(secret))).toHaveLength(0);
  }
});

test("keys outlast a restart and a new master key, and an actor's certificate opens nothing even if its CA is trusted", async () => {
  const { data } = installation.torpor;
  const { actorJwt } = await mintToken();
  const actorAuthority = await page('actor-ca.pem');
  const { der, keyFile } = makeSigningRequest();
  const minted = [
    await mintCertificate(der),
    await workerService(agentOf('any')).mintAteomActorCertificate({
      ...subject,
      certificateSigningRequest: der,
    }),
  ];
  await installation.stop();

  const masterKeyFile = join(data, 'master-key');
  const oldKey = readFileSync(masterKeyFile, 'utf8');
  const newKey = 'n'.repeat(48);
  writeFileSync(masterKeyFile, newKey);
  await expect(installation.start({ data, args: ['--workers', '0'] })).rejects.toThrow(
    'is encrypted under the master key',
  );

  writeFileSync(masterKeyFile, `${newKey}\n${oldKey}`);
  const TORPOR_TLS_CLIENT_CA = write(readFileSync(authority.certFile) + actorAuthority);
  await installation.start({ data, args: ['--workers', '0'], env: { ...env, TORPOR_TLS_CLIENT_CA } });
  expect((await verified(actorJwt)).claims.sub).toBe('atespaces:test:actors:alice');
  expect(await page('actor-ca.pem')).toBe(actorAuthority);
  await overTls(operator).listAtespaces({});
  for (const { actorCertificates } of minted) {
    const asActor = overTls({ certFile: write(pemOf(actorCertificates[0])), keyFile });
    expect(await codeOf(asActor.listAtespaces({}))).toBe('UNAUTHENTICATED');
  }
  expect(await codeOf(overTls({ token: actorJwt }).listAtespaces({}))).toBe('UNAUTHENTICATED');
});
