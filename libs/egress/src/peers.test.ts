import { isIPv4 } from 'node:net';
import * as fc from 'fast-check';
import { AddressBook, isPeerAddress, keyOfRequest, peerHost } from './peers.js';

const bookOf = (sizes: Record<string, number>) => new AddressBook(new Map(Object.entries(sizes)));

it('gives each role and member an address of its own, which leads back to it', () => {
  // Far more roles than a stack can have, so that some share a hash.
  const roles = Array.from({ length: 2000 }, (_, number) => `role${number}`);
  const book = new AddressBook(new Map(roles.map((role) => [role, 500])));
  for (const name of roles.flatMap((role) => [{ role }, { role, index: 0 }, { role, index: 499 }])) {
    const address = book.addressOf(name);
    expect([isIPv4(address) && isPeerAddress(address), book.at(address), book.named(peerHost(name))]).toEqual(
      [true, name, name],
    );
  }
});

it('keeps an address when other roles come, go or move, and from one version to the next', () => {
  for (const sizes of [{ redis: 1 }, { app: 3, redis: 2, web: 1 }, { web: 1, redis: 1 }])
    expect(bookOf(sizes).addressOf({ role: 'redis', index: 0 })).toBe('127.233.246.1');
});

it('knows bare names, and nothing beyond the size of a role', () => {
  const book = bookOf({ db: 2, 'db-1': 1 });
  expect(['db', 'db-0', 'db-1', 'db-1-0'].map((name) => book.named(name))).toEqual([
    { role: 'db' },
    { role: 'db', index: 0 },
    { role: 'db-1' },
    { role: 'db-1', index: 0 },
  ]);
  for (const name of ['db-2', 'db-00', 'x.db.stack.internal', 'db.example', 'constructor', ''])
    expect(book.named(name)).toBeUndefined();
  expect(book.at(book.addressOf({ role: 'db', index: 2 }))).toBeUndefined();
});

it("takes none of Torpor's other addresses, nor any text, for a peer's", () => {
  for (const address of ['127.0.0.1', '127.0.0.2', '127.0.0.3', '127.0.0.53', '10.200.0.1'])
    expect(isPeerAddress(address)).toBe(false);
  fc.assert(fc.property(fc.string(), (text) => bookOf({ db: 1 }).at(text) === undefined));
});

it.each([
  ['a', '/?torpor-key=b', 'a'],
  ['', '/chat?x=1&torpor-key=b%20c', 'b c'],
  [undefined, '/torpor-key=b', undefined],
  [undefined, '/?torpor-key=', undefined],
])('finds the key of a request with the header %p and the path %p', (header, path, key) => {
  expect(keyOfRequest(header, path)).toBe(key);
});
