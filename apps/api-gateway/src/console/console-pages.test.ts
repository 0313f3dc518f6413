import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { temporaryDirectory } from '#test-harness';
import { consolePages } from './console-pages.js';

const bundle = temporaryDirectory();
const server = createServer(consolePages({ bundle }));
const request = (path, init?) => fetch(`http://127.0.0.1:${server.address().port}/console/${path}`, init);

beforeAll(() => once(server.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => server.close().closeAllConnections());

it('says how to build a console that is missing, and serves it once it is there', async () => {
  expect((await (await request('')).json()).message).toMatch(/npm run build/);
  mkdirSync(join(bundle, 'assets'));
  writeFileSync(join(bundle, 'assets/a.js'), 'script');
  writeFileSync(join(bundle, 'index.html'), 'nonce-STYLE_NONCE');
  expect((await request('')).status).toBe(200);
});

it('gives the page at any path, with a new nonce and nothing unsafe in its policy', async () => {
  const nonces = new Set();
  for (const path of ['', 'actors/a/b?x=1', 'sign-in']) {
    const response = await request(path);
    const nonce = await response.text();
    const policy = response.headers.get('content-security-policy');
    expect(policy).toContain(`default-src 'none'; script-src 'self'; style-src 'self' '${nonce}';`);
    expect(policy).not.toMatch(/unsafe|\*|data:/);
    expect(response.headers.get('referrer-policy')).toBe('no-referrer');
    nonces.add(nonce);
  }
  expect(nonces.size).toBe(3);
});

it.each([
  ['gzip, br', 'gzip'],
  ['gzip;q=0.5', 'gzip'],
  ['gzip;q=0, br', null],
  ['identity', null],
])('encodes an asset for a client that accepts %s', async (accepted, encoding) => {
  const response = await request('assets/a.js', { headers: { 'accept-encoding': accepted } });
  expect([response.headers.get('content-encoding'), await response.text()]).toEqual([encoding, 'script']);
});

it('refuses other files, other methods, and every code where there are no links', async () => {
  expect((await request('assets/..%2Findex.html')).status).toBe(404);
  expect((await request('', { method: 'PUT' })).status).toBe(405);
  expect((await request('sign-in', { method: 'POST', headers: { 'torpor-code': 'a' } })).status).toBe(401);
});
