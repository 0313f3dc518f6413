import { findMinio, ManagedProcess, type Minio, minio, reserveFreePort } from '#servers';
import { describeUnless } from './prerequisites.js';
import { temporaryDirectory } from './temporary-directory.js';

export const describeWithS3 = (name: string, tests: () => void) =>
  describeUnless(findMinio() ? undefined : 'there is no minio on the PATH. See docs/setup.md.', name, tests);

/** A real MinIO with one bucket. */
export class S3Server {
  private server!: Minio;
  private running?: ManagedProcess;

  get secret() {
    return this.server.secret;
  }

  /** The URL of a store, credentials included. */
  url(prefix: string) {
    return this.server.url(prefix);
  }

  /** After `stop`, starts again with the same address and objects. */
  async start() {
    const program = findMinio() ?? 'minio';
    this.server ??= minio({ program, directory: temporaryDirectory(), port: (await reserveFreePort()).port });
    this.running = new ManagedProcess('minio', await this.server.prepare());
    await this.running.untilReady();
    await this.server.afterReady?.();
  }

  async stop() {
    await this.running?.stop();
  }
}

/** Starts one before the tests of a `describeWithS3`, and stops it after them. */
export function useS3Server() {
  const server = new S3Server();
  beforeAll(() => server.start());
  afterAll(() => server.stop());
  return server;
}
