import { narrowestFirst, parseImageName, parseRegistryScope, scopeCovers } from './index.js';

it.each([
  ['https://index.docker.io/v1/', 'alpine', true],
  ['GHCR.io/acme/', 'ghcr.io/acme/shop:v1', true],
  ['ghcr.io/acme', 'ghcr.io/acme-rival/shop', false],
  ['ghcr.io', 'ghcr.io:444/shop', false],
  ['*.example.com', 'eu.example.com/shop', true],
  ['*.example.com', 'badexample.com/shop', false],
])('%s covers %s: %s', (scope, image, covers) =>
  expect(scopeCovers(parseRegistryScope(scope), parseImageName(image))).toBe(covers),
);

it.each(['*', '*.com', 'acme', 'me:hunter2@ghcr.io', 'ghcr.io/../x', '--help'])('%s is no scope', (text) =>
  expect(() => parseRegistryScope(text)).toThrow('HOST[:PORT]'),
);

it('prefers a path to a host, and a host to a wildcard', () => {
  expect(['*.example.com/long', 'a.example.com', 'a.example.com/x'].sort(narrowestFirst)).toEqual([
    'a.example.com/x',
    'a.example.com',
    '*.example.com/long',
  ]);
});
