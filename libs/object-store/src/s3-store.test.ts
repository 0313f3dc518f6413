import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { describeWithS3, listKeys, objectStoreContract, useS3Server } from '#test-harness';
import { openStore, probeStore } from './index.js';
import { S3Bucket } from './s3-bucket.js';
import { parseS3Url } from './s3-location.js';

describeWithS3('against a real server', () => {
  const s3 = useS3Server();
  let stores = 0;
  const emptyStore = () => openStore(s3.url(`store ${stores++}/in`));

  describe('the contract', () => objectStoreContract(emptyStore));

  it('lists page after page', async () => {
    const url = s3.url('paged');
    const keys = ['1', '2', '3', '4', '5'];
    await Promise.all(keys.map((key) => openStore(url).put(key, Buffer.from('x'))));
    const listed = [];
    for await (const { key } of new S3Bucket(parseS3Url(new URL(url), {}), 2).objects('')) listed.push(key);
    expect(listed).toEqual(keys);
  });

  it('keeps to its prefix', async () => {
    await openStore(s3.url('own-neighbour')).put('a', Buffer.from('x'));
    await openStore(s3.url('own/')).put('b', Buffer.from('x'));
    expect(await listKeys(openStore(s3.url('own')))).toEqual(['b']);
  });

  it.each([
    ['a wrong secret', (url: string) => url.replace('@', 'wrong@'), 'SignatureDoesNotMatch'],
    ['a missing bucket', (url: string) => url.replace('@', '@no-'), 'NoSuchBucket'],
  ])('names %s, and does not take it for a missing object', async (_, spoil, cause) => {
    const store = openStore(spoil(s3.url('any')));
    const large = store.put('a', Buffer.alloc(60_000_000));
    for (const call of await Promise.allSettled([
      probeStore(store),
      store.get('a'),
      listKeys(store),
      large,
    ])) {
      expect(call).toMatchObject({
        reason: { code: 'UNAVAILABLE', message: expect.stringContaining(cause) },
      });
      expect((call as PromiseRejectedResult).reason.message).not.toContain(s3.secret);
    }
  });
});

it('is unavailable when a download breaks off, and gives up on a server that keeps failing', async () => {
  let failedRequests = 0;
  const server = createServer((request, response) => {
    if (request.url?.includes('cut')) {
      response.writeHead(200, { 'content-length': 100 }).write('half', () => response.destroy());
      return;
    }
    failedRequests++;
    response.writeHead(500).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const store = openStore(
    `s3://key:secret@bucket?endpoint=http://127.0.0.1:${(server.address() as AddressInfo).port}`,
  );
  try {
    await expect(store.get('cut').then(buffer)).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    await expect(store.size('other')).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    expect(failedRequests).toBe(4);
  } finally {
    server.close().closeAllConnections();
  }
});

it('gives up on a server that falls silent, after one request for each operation', async () => {
  let requests = 0;
  const server = createServer((request, response) => {
    requests++;
    if (request.url?.includes('stalls')) response.writeHead(200, { 'content-length': 100 }).write('half');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  const store = openStore(`s3://key:secret@bucket?timeout=1&endpoint=http://127.0.0.1:${port}`);
  const calls = await Promise.allSettled([
    store.put('a', Buffer.from('x')),
    store.put('large', Buffer.alloc(20_000_000)),
    store.get('a'),
    store.get('stalls').then(buffer),
    store.size('a'),
    store.delete(['a']),
    listKeys(store),
  ]);
  server.close().closeAllConnections();
  for (const call of calls) expect(call).toMatchObject({ reason: { reason: 'STORE_UNAVAILABLE' } });
  expect(calls[0]).toMatchObject({ reason: { message: expect.stringContaining('not answer within 1 s') } });
  expect(requests).toBe(calls.length);
});

describe('the URL', () => {
  const parse = (url: string, env = {}) => parseS3Url(new URL(url), env);
  const env = {
    AWS_ACCESS_KEY_ID: 'id',
    AWS_SECRET_ACCESS_KEY: 'hush',
    AWS_SESSION_TOKEN: 't',
    AWS_REGION: 'r',
  };

  it('wins over the environment', () => {
    expect(parse('s3://key:a%2Fb@bucket/x/y?region=eu&endpoint=http://127.0.0.1:9000', env)).toEqual({
      bucket: 'bucket',
      prefix: 'x/y/',
      region: 'eu',
      timeoutMs: 30_000,
      endpoint: 'http://127.0.0.1:9000',
      credentials: { accessKeyId: 'key', secretAccessKey: 'a/b' },
    });
    expect(parse('s3://bucket', env)).toEqual({
      bucket: 'bucket',
      prefix: '',
      region: 'r',
      timeoutMs: 30_000,
      credentials: { accessKeyId: 'id', secretAccessKey: 'hush', sessionToken: 't' },
    });
  });

  it('leaves the credentials to the SDK only when asked', () => {
    expect(parse('s3://bucket?credentials=aws').credentials).toBeUndefined();
    expect(() => parse('s3://bucket')).toThrow(/no credentials/);
  });

  it.each([
    ['s3:///x', /must name a bucket/],
    ['s3://key:123/hush@bucket', /percent-encode/],
    ['s3://key@bucket', /both parts/],
    ['s3://key:hush%@bucket', /stray/],
    ['s3://key:hush@bucket/a//b', /prefix/],
    ['s3://key:hush@bucket?regoin=x', /unknown parameter/],
    ['s3://key:hush@bucket?endpoint=localhost:9000', /endpoint/],
    ['s3://key:hush@bucket?timeout=0', /1 to 3600/],
    ['s3://key:hush@bucket?credentials=aws', /either/],
  ])('refuses %s without quoting it', (url, fault) => {
    expect(() => parse(url)).toThrow(fault);
    expect(() => parse(url)).not.toThrow(/hush/);
  });
});
