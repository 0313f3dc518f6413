import { type KeyRing, rotated, withoutSpentKeys } from './key-ring.js';

const key = (id: string) => ({
  id,
  algorithm: 'ES256',
  publicJwk: { kty: 'EC' },
  privateJwk: { kty: 'EC', d: id },
  createdAt: 0,
});
const first: KeyRing = { active: key('first'), retired: [] };

test('a retired key loses its private half, and stays until no verifier can accept its tokens', () => {
  const ring = rotated(first, key('second'), 1000);
  expect(ring.retired).toEqual([{ ...key('first'), privateJwk: undefined, retiredAt: 1000 }]);
  expect(withoutSpentKeys(ring, 1000 + 3899)).toEqual(ring);
  expect(withoutSpentKeys(ring, 1000 + 3900)).toEqual({ active: key('second'), retired: [] });
});

test('the ring is bounded, and never drops a key early to make room', () => {
  let ring = first;
  for (let index = 0; index < 100; index++) ring = rotated(ring, key(`${index}`), 1000);
  expect(() => rotated(ring, key('next'), 1001)).toThrow('100 retired keys');
  expect(rotated(ring, key('next'), 4900).retired.map(({ id }) => id)).toEqual(['99']);
});
