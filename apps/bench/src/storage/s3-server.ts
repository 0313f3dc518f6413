import { findMinio, ManagedProcess, type Minio, minio, reserveFreePort } from '#servers';
import type { Bench } from '../cases/case.js';

/** A MinIO on loopback, until the end of the case. */
export async function startS3(bench: Bench): Promise<Minio> {
  const program = findMinio();
  if (!program) throw new Error('There is no minio on the PATH. See docs/setup.md.');
  const server = minio({ program, directory: bench.directory(), port: (await reserveFreePort()).port });
  const running = new ManagedProcess('minio', await server.prepare());
  bench.defer(() => running.stop());
  await running.untilReady();
  await server.afterReady?.();
  return server;
}
