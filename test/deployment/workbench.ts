import { join } from 'node:path';
import { connect } from '#sdk';
import { atespace, Installation } from '#test-harness';
import { packageRoot } from '#toolchain';

export type Entrance = { grpc: string; ingress: string; token: string; caFile?: string };

/** Gives the harness's ways with actors on a Torpor that it did not start, and makes the actor `counter` there. */
export async function furnish(site: Installation, { grpc, ...connection }: Entrance) {
  site.api = connect({ endpoint: grpc, token: connection.token, caFile: connection.caFile });
  site.torpor = { connection: () => connection } as Installation['torpor'];
  await site.api.control.createAtespace({ atespace: { metadata: { name: atespace } } });
  site.image = await site.pack(join(packageRoot(), 'test/programs/workbench'), ['node']);
  await site.readyTemplate('workbench');
  await site.createActor('counter');
}
