import { readdirSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryDirectory } from '#test-harness';
import { createLink, linksDirectory, redeemCode, revokeLinks } from './index.js';

let directory: string;
beforeEach(() => {
  directory = linksDirectory(temporaryDirectory());
});

async function newCode() {
  const link = await createLink(directory, { http: 'http://127.0.0.1:1', token: 'secret' });
  expect(link).toMatch(/^http:\/\/127\.0\.0\.1:1\/console\/#code=[0-9a-f]{36}$/);
  return link.split('=')[1];
}

const files = () => readdirSync(directory).map((name) => join(directory, name));

it('gives the token to one of several who bring the code at once', async () => {
  const code = await newCode();
  expect(files().map((file) => statSync(file).mode & 0o777)).toEqual([0o600]);
  const tokens = await Promise.all([1, 2, 3, 4].map(() => redeemCode(directory, code)));
  expect(tokens.filter(Boolean)).toEqual(['secret']);
  expect(files()).toEqual([]);
});

it('knows no other code, and none after they are revoked', async () => {
  const code = await newCode();
  for (const other of ['', '..', readdirSync(directory)[0]])
    expect(await redeemCode(directory, other)).toBeUndefined();
  await revokeLinks(directory);
  expect(await redeemCode(directory, code)).toBeUndefined();
});

it('refuses a code after twelve hours, and clears such files away', async () => {
  const [code] = [await newCode(), await newCode()];
  const past = new Date(Date.now() - 12.1 * 3_600_000);
  for (const file of files()) utimesSync(file, past, past);
  expect(await redeemCode(directory, code)).toBeUndefined();
  await newCode();
  expect(files()).toHaveLength(1);
});
