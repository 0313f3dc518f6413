import 'reflect-metadata';
import { Nats } from '#messaging';
import { startServers } from '#test-harness';
import { MasterKeys, Vault } from '#vault';
import { Authorities } from './certificates/authorities.js';
import { SigningKeys } from './tokens/signing-keys.js';

test('replicas that start together agree on the key and the authorities, and see every rotation', async () => {
  const servers = await startServers(['nats']);
  const connections = await Promise.all([1, 2, 3].map(() => Nats.connect(servers.nats)));
  try {
    const replicas = await Promise.all(
      connections.map(async ({ connection }) => {
        const vault = await Vault.open({ connection, replicas: 1 }, MasterKeys.parse('k'.repeat(32)));
        const keys = new SigningKeys(vault);
        const [{ active }, { actor, egress }] = await Promise.all([keys.current(), Authorities.open(vault)]);
        return { keys, agreed: [active.id, actor.pem, egress.pem] };
      }),
    );
    expect(new Set(replicas.flatMap(({ agreed }) => agreed)).size).toBe(3);

    await Promise.all(replicas.map(({ keys }) => keys.rotate()));
    for (const { keys } of replicas) expect((await keys.current()).retired).toHaveLength(3);
  } finally {
    await Promise.all(connections.map(({ connection }) => connection.close()));
    await servers.stop();
  }
});
