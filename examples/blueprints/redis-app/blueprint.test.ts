import { TestStack } from 'torpor/blueprints/testing';
import { redisApp } from './blueprint.js';

const template = 'visits';

async function running() {
  const shop = new TestStack(redisApp, { name: 'shop' });
  await shop.apply({ template, users: { reports: { keyPrefix: 'sales:' } } });
  const done = await shop.settle();
  return { shop, done };
}

it('makes the app only once its user exists', async () => {
  const { shop, done } = await running();
  expect(done).toEqual([
    'create secret shop-admin',
    'create secret shop-passwords',
    'create actor shop-redis-0',
    'start shop-redis-0',
    'create resource redis-user/reports',
    'create resource redis-user/app',
    'publish reports-url',
    'publish app-url',
    'create actor shop-app-0',
  ]);
  expect(shop.details['app-url']).toBe('redis://app:<shop-passwords/app>@redis.stack.internal:6379');
  expect(shop.takeCommands()[1]).toMatchObject({
    args: expect.arrayContaining(['reports', '~sales:*', '+@read']),
    env: { REDISCLI_AUTH: '<shop-admin/password>', PASSWORD: '<shop-passwords/reports>' },
  });
});

it('takes a new password to Redis, and then to the details', async () => {
  const { shop } = await running();
  shop.setSecret('shop-passwords', { app: 'new', reports: '<shop-passwords/reports>' });
  expect(await shop.settle()).toEqual([
    'update resource redis-user/reports',
    'update resource redis-user/app',
    'publish app-url',
  ]);
  expect(shop.details['app-url']).toContain('app:new@');
});

it('deletes the app before its user, and the users before Redis', async () => {
  const { shop } = await running();
  const done = await shop.delete();
  const order = ['actor shop-app-0', 'resource redis-user/app', 'actor shop-redis-0', 'secret shop-admin'];
  expect(done.map((line) => line.replace('delete ', '')).filter((each) => order.includes(each))).toEqual(
    order,
  );
  expect(shop.resources).toEqual([]);
});

it.each([
  [{ default: {} }, '"default" is built in'],
  [{ 'a b': {} }, 'parameters.users["a b"]'],
  [{ ann: { keyPrefix: '* +@all' } }, 'parameters.users.ann.keyPrefix'],
])('refuses the users %j', async (users, message) => {
  await expect(new TestStack(redisApp).apply({ template, users })).rejects.toThrow(message);
});
