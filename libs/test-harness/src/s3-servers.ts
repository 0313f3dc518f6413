import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { ManagedProcess, reserveFreePort } from '#servers';
import { eventually } from './eventually.js';
import { temporaryDirectory } from './temporary-directory.js';

const bucket = 'torpor';
const user = 'torpor-test';

const findMinio = () =>
  (process.env.PATH ?? '')
    .split(delimiter)
    .map((directory) => join(directory, 'minio'))
    .find(existsSync);

/** Tests that need MinIO. Without it they are skipped, and say so; with CI=true they fail. */
export function describeWithS3(name: string, tests: () => void) {
  if (findMinio() || process.env.CI === 'true') return describe(name, tests);
  process.stderr.write(`Skipped the S3 tests "${name}": there is no minio on the PATH. See docs/setup.md.\n`);
  describe.skip(name, tests);
}

/** A real MinIO with one bucket. */
export class S3Server {
  readonly secret = randomBytes(16).toString('hex');
  private directory?: string;
  private endpoint?: string;
  private running?: ManagedProcess;

  /** The URL of a store, credentials included. */
  url(prefix: string) {
    return `s3://${user}:${this.secret}@${bucket}/${encodeURI(prefix)}?endpoint=${this.endpoint}`;
  }

  /** After `stop`, starts again with the same address and objects. */
  async start() {
    const program = findMinio();
    if (!program) throw new Error('There is no minio on the PATH, and with CI=true no test may be skipped.');
    this.directory ??= temporaryDirectory();
    this.endpoint ??= `http://127.0.0.1:${(await reserveFreePort()).port}`;
    this.running = new ManagedProcess('minio', {
      argv: [
        'setpriv',
        '--pdeathsig',
        'KILL',
        program,
        'server',
        '--address',
        new URL(this.endpoint).host,
        'objects',
      ],
      cwd: this.directory,
      env: {
        PATH: process.env.PATH,
        HOME: this.directory,
        MINIO_ROOT_USER: user,
        MINIO_ROOT_PASSWORD: this.secret,
        MINIO_BROWSER: 'off',
        // Or it asks its makers for a newer version.
        MINIO_UPDATE: 'off',
      },
      readyLine: /^API: /,
      stopSignal: 'SIGKILL',
    });
    await this.running.untilReady();
    await this.createBucket();
  }

  async stop() {
    await this.running?.stop();
  }

  private async createBucket() {
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
    const { S3 } = await import('@aws-sdk/client-s3');
    const credentials = { accessKeyId: user, secretAccessKey: this.secret };
    const client = new S3({
      endpoint: this.endpoint,
      region: 'us-east-1',
      forcePathStyle: true,
      defaultsMode: 'standard',
      credentials,
    });
    await eventually(() =>
      client.createBucket({ Bucket: bucket }).catch((error) => {
        if (error.name !== 'BucketAlreadyOwnedByYou') throw error;
      }),
    );
    client.destroy();
  }
}

/** Starts one before the tests of a `describeWithS3`, and stops it after them. */
export function useS3Server() {
  const server = new S3Server();
  beforeAll(() => server.start());
  afterAll(() => server.stop());
  return server;
}
