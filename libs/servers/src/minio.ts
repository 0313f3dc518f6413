import { existsSync, mkdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { pause } from '#concurrency';
import { userCache } from '#toolchain';
import type { Startable } from './managed-process.js';
import { newSecret } from './private-files.js';
import { dyingWithParent } from './server-kind.js';

export type MinioPlace = { program: string; directory: string; port: number; listenOn?: string };

/** A MinIO with one bucket, for tests. It is reached on loopback unless a URL is asked for with another host. */
export type Minio = Startable & { secret: string; url(prefix: string, host?: string): string };

const bucket = 'torpor';
const user = 'torpor-test';
const loopback = '127.0.0.1';
const bucketAttempts = 300;

/** On the PATH, or where .ci/run installs it. */
export const findMinio = (): string | undefined =>
  [...(process.env.PATH ?? '').split(delimiter), join(userCache(), 'torpor-ci/minio/bin')]
    .map((directory) => join(directory, 'minio'))
    .find(existsSync);

async function createBucket(port: number, secret: string): Promise<void> {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  const { S3, BucketAlreadyOwnedByYou } = await import('@aws-sdk/client-s3');
  const client = new S3({
    endpoint: `http://${loopback}:${port}`,
    region: 'us-east-1',
    forcePathStyle: true,
    defaultsMode: 'standard',
    credentials: { accessKeyId: user, secretAccessKey: secret },
  });
  try {
    // It takes connections a moment before it takes requests.
    for (let attempt = 1; ; attempt++) {
      try {
        await client.createBucket({ Bucket: bucket });
        return;
      } catch (error) {
        if (error instanceof BucketAlreadyOwnedByYou) return;
        if (attempt === bucketAttempts) throw error;
      }
      await pause(100);
    }
  } finally {
    client.destroy();
  }
}

export function minio({ program, directory, port, listenOn = loopback }: MinioPlace): Minio {
  const secret = newSecret();
  return {
    name: 'minio',
    secret,
    url: (prefix, host = loopback) =>
      `s3://${user}:${secret}@${bucket}/${encodeURI(prefix)}?endpoint=http://${host}:${port}`,
    async prepare() {
      mkdirSync(directory, { recursive: true, mode: 0o700 });
      return {
        argv: [
          ...dyingWithParent('KILL'),
          program,
          'server',
          '--address',
          `${listenOn}:${port}`,
          join(directory, 'objects'),
        ],
        env: {
          PATH: process.env.PATH,
          HOME: directory,
          MINIO_ROOT_USER: user,
          MINIO_ROOT_PASSWORD: secret,
          MINIO_BROWSER: 'off',
          // Or it asks its makers for a newer version.
          MINIO_UPDATE: 'off',
        },
        readyLine: /^API: /,
        stopSignal: 'SIGKILL',
      };
    },
    afterReady: () => createBucket(port, secret),
  };
}
