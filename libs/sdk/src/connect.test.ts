import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { homedir } from 'node:os';
import { rootCertificates } from 'node:tls';
import { temporaryDirectory } from '#test-harness';
import { connect, connectionFile, defaultDataDirectory, paged, readConnection } from './index.js';
import { resolveTarget } from './target.js';

const environment = (variables) => jest.replaceProperty(process, 'env', variables);
beforeEach(() => environment({ TORPOR_DATA: temporaryDirectory() }));
afterEach(() => jest.restoreAllMocks());

function directoryWith(content) {
  const data = temporaryDirectory();
  writeFileSync(connectionFile(data), content);
  return data;
}

const local = () =>
  directoryWith('{"grpc": "127.0.0.1:7400", "http": "http://127.0.0.1:7401", "token": "root"}');

it.each([
  [{ TORPOR_DATA: '/a', XDG_DATA_HOME: '/b' }, '/a'],
  [{ XDG_DATA_HOME: '/b' }, '/b/torpor'],
  [{ TORPOR_DATA: '', XDG_DATA_HOME: 'relative' }, `${homedir()}/.local/share/torpor`],
])('finds the data directory from %j', (variables, directory) => {
  environment(variables);
  expect(defaultDataDirectory()).toBe(directory);
});

it('reaches a named server for a user who has no home', () => {
  jest.spyOn(require('node:os'), 'homedir').mockImplementation(() => {
    throw new Error('uv_os_homedir returned ENOENT');
  });
  environment({ TORPOR_ENDPOINT: '127.0.0.1:7400', TORPOR_TOKEN: 'mine' });
  expect(defaultDataDirectory()).toBe('/.local/share/torpor');
  expect(resolveTarget({})).toMatchObject({ endpoint: '127.0.0.1:7400', token: 'mine' });
});

it('prefers options to the environment, and the environment to connection.json', () => {
  const data = local();
  expect(resolveTarget({ data })).toMatchObject({
    protocol: 'grpc',
    endpoint: '127.0.0.1:7400',
    token: 'root',
  });
  environment({ TORPOR_ENDPOINT: 'https://torpor.example', TORPOR_TOKEN: 'mine' });
  expect(resolveTarget({ data })).toMatchObject({
    protocol: 'connect',
    baseUrl: 'https://torpor.example',
    token: 'mine',
  });
  expect(resolveTarget({ endpoint: '[::1]:1', token: 'given' })).toMatchObject({
    baseUrl: 'http://[::1]:1',
    token: 'given',
  });
});

it.each([
  ['localhost:7400', 'root'],
  ['http://127.0.0.1:7401/', 'root'],
  ['127.0.0.1:7500', undefined],
  ['localhost.example:7400', undefined],
])('gives the local root token to its own server only: %s', (endpoint, token) => {
  expect(resolveTarget({ data: local(), endpoint }).token).toBe(token);
});

it('trusts the local authority for its own server only, whoever the caller is', () => {
  const caFile = `${temporaryDirectory()}/ca.pem`;
  writeFileSync(caFile, rootCertificates[0]);
  const data = directoryWith(JSON.stringify({ ...readConnection(local()), caFile }));
  const targetOf = (endpoint, where = data) => resolveTarget({ data: where, endpoint, token: 'mine' });
  expect(targetOf('grpcs://127.0.0.1:7400')).toMatchObject({
    token: 'mine',
    tls: { ca: rootCertificates[0] },
  });
  expect(targetOf('grpcs://127.0.0.1:7500').tls?.ca).toBeUndefined();
  expect(targetOf('127.0.0.1:7400', directoryWith('broken')).token).toBe('mine');
});

it.each(['localhost', '7400', 'grpc://a:1', 'a:99999', 'http://', 'http://me:secret@a'])(
  'refuses the endpoint %s',
  (endpoint) => {
    expect(() => resolveTarget({ endpoint })).toThrow('The endpoint must be HOST:PORT');
  },
);

it('says what is wrong with connection.json without quoting it', () => {
  expect(() => readConnection(directoryWith('{"token": secret'))).toThrow(
    /connection.json: it is not JSON\. Restart/,
  );
  expect(() => readConnection(directoryWith('null'))).toThrow('it has no "grpc"');
});

it('says how to start a server when there is none', async () => {
  expect(() => connect()).toThrow(/^No Torpor is running here.*"torpor up"/);

  const listener = createServer().listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const { port } = listener.address();
  await once(listener.close(), 'close');
  for (const endpoint of [`127.0.0.1:${port}`, `http://127.0.0.1:${port}`]) {
    const client = connect({ endpoint });
    await expect(client.control.listAtespaces({})).rejects.toMatchObject({
      name: 'TorporError',
      code: 'UNAVAILABLE',
      reason: 'UNREACHABLE',
      message: expect.stringContaining('"torpor up"'),
    });
    client.close();
  }
});

it('pages on past an empty page', async () => {
  const pages = {
    '': { items: [1, 2], nextPageToken: 'b' },
    b: { items: [], nextPageToken: 'c' },
    c: { items: [3], nextPageToken: '' },
  };
  const items = [];
  for await (const item of paged(
    async ({ pageToken }) => pages[pageToken],
    (page) => page.items,
  ))
    items.push(item);
  expect(items).toEqual([1, 2, 3]);
});
