import { randomUUID } from 'node:crypto';
import { NatsError } from 'nats';
import { apiErrors } from '#event-store';
import { Nats } from '#messaging';
import { startServers, type TestServers } from '#test-harness';
import { LeaseLedger } from './lease-ledger.js';

let servers: TestServers<'nats'>;
let connections: Nats[];
let one: LeaseLedger;
let other: LeaseLedger;

beforeAll(async () => {
  servers = await startServers(['nats']);
  connections = [await Nats.connect(servers.nats), await Nats.connect(servers.nats)];
  [one, other] = connections.map((nats) => new LeaseLedger(nats)) as [LeaseLedger, LeaseLedger];
  await Promise.all([one.onModuleInit(), other.onModuleInit()]);
});
afterAll(async () => {
  for (const { connection } of connections) await connection.close();
  await servers.stop();
});

it.each(['for the first time', 'again'])(
  'revokes no lease that another replica has just renewed %s',
  async (when) => {
    const lease = randomUUID();
    if (when === 'again') await one.renew(lease, 1000);
    const seen = await one.read(lease);
    await other.renew(lease, 1000);
    expect(await one.revokeUnlessRenewed(lease, seen)).toBe(false);

    expect(await one.revokeUnlessRenewed(lease, await one.read(lease))).toBe(true);
    expect(await other.renew(lease, 1000)).toBeUndefined();
  },
);

it('lets exactly one of a renewal and a revocation win a race', async () => {
  for (let race = 0; race < 50; race++) {
    const lease = randomUUID();
    await one.renew(lease, 1000);
    const seen = await one.read(lease);
    const revoke = async () => {
      // Every other time it too has a round trip to make first.
      if (race % 2) await one.read(lease);
      return one.revokeUnlessRenewed(lease, seen);
    };
    const [revision, revoked] = await Promise.all([other.renew(lease, 1000), revoke()]);
    expect(revoked).toBe(revision === undefined);
  }
});

it('grants the renewals of several replicas at once, and keeps the longest lease that was promised', async () => {
  const lease = randomUUID();
  const revisions = await Promise.all([
    one.renew(lease, 60_000),
    other.renew(lease, 3000),
    one.renew(lease, 3000),
  ]);
  expect(new Set(revisions).size).toBe(3);
  expect(await other.revoke(lease)).toMatchObject({ lengthMs: 60_000, revoked: false });
});

it("renews a lease although a cluster says that another replica's write is under way", async () => {
  const conflict = Object.assign(new NatsError('wrong last sequence', '400'), {
    api_error: { err_code: apiErrors.otherWriteUnderWay },
  });
  jest.spyOn(Reflect.get(one, 'bucket'), 'put').mockRejectedValueOnce(conflict);
  expect(await one.renew(randomUUID(), 1000)).toBeGreaterThan(0);
});
