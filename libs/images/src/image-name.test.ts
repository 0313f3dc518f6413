import { AllowedRegistries, isImageName, namesImage, parseImageName } from './index.js';

const digest = `sha256:${'a'.repeat(64)}`;

it.each([
  ['node', 'docker.io', 'library/node', 'latest'],
  ['acme/shop:1.2', 'docker.io', 'acme/shop', '1.2'],
  ['localhost/shop', 'localhost', 'shop', 'latest'],
  [`Registry.example:5000/a/b:v1@${digest}`, 'registry.example:5000', 'a/b', 'v1'],
  ['[::1]:5000/shop', '[::1]:5000', 'shop', 'latest'],
])('reads %s as Docker does', (text, registry, repository, tag) => {
  expect(parseImageName(text)).toEqual({ registry, repository, tag });
});

it.each([
  '',
  'Shop',
  '-x',
  'a b',
  'a/../b',
  'user:secret@a.example/b',
  'http://a.example/b',
  'a'.repeat(500),
])('takes %j for no name', (text) => expect(isImageName(text)).toBe(false));

it('matches the names of stored images', () => {
  expect(namesImage('shop', `torpor.local/shop@${digest}`)).toBe(true);
  expect(namesImage('shop:1', `docker.io/library/shop:1@${digest}`)).toBe(true);
  expect(namesImage('shop', `shop:1@${digest}`)).toBe(false);
  expect(namesImage('shop', `registry.example/shop@${digest}`)).toBe(false);
});

describe('the allowed registries', () => {
  const allowed = new AllowedRegistries('a.example/team, http://b.example:5000 torpor.local');

  it('use plain HTTP only where the operator wrote it', () => {
    expect(allowed.remoteOf('a.example/team/shop').plainHttp).toBe(false);
    expect(allowed.remoteOf('b.example:5000/shop').plainHttp).toBe(true);
  });

  it.each(['a.example/teams/shop', 'a.example:444/team/shop', 'b.example/shop', 'shop'])(
    'exclude %s',
    (name) => {
      expect(() => allowed.remoteOf(name)).toThrow(/TORPOR_REGISTRIES=/);
    },
  );

  it('are none by default, and never the local one', () => {
    expect(() => new AllowedRegistries('').remoteOf('node')).toThrow('TORPOR_REGISTRIES=docker.io ');
    expect(() => allowed.remoteOf('torpor.local/shop')).toThrow(/The store lacks/);
  });

  it.each(['*', 'registry', 'ftp://a.example', 'user:secret@a.example'])('cannot include %s', (entry) => {
    expect(() => new AllowedRegistries(entry)).toThrow(/each entry of TORPOR_REGISTRIES/);
  });
});
