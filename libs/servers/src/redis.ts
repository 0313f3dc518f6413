import { join } from 'node:path';
import { keptSecret, writePrivateFile } from './private-files.js';
import { connectTimeoutMs, dyingWithParent, type ServerKind, serverEnvironment } from './server-kind.js';

const configuration = (port: number, password: string): string => `
bind 127.0.0.1
port ${port}
requirepass ${password}
save ""
appendonly no
`;

export const redis: ServerKind = {
  schemes: ['redis:', 'rediss:'],

  create({ program, directory, port }) {
    const password = keptSecret(join(directory, 'password'));
    return {
      name: 'redis',
      url: `redis://:${password}@127.0.0.1:${port}`,
      async prepare() {
        const file = join(directory, 'redis.conf');
        writePrivateFile(file, configuration(port, password));
        return {
          argv: [...dyingWithParent('TERM'), program.path, file],
          cwd: directory,
          env: serverEnvironment(program),
          readyLine: /Ready to accept connections/,
          stopSignal: 'SIGTERM',
        };
      },
    };
  },

  async inspect(url) {
    const { Redis } = await import('ioredis');
    const client = new Redis(url.href, {
      retryStrategy: () => null,
      connectTimeout: connectTimeoutMs,
      commandTimeout: connectTimeoutMs,
    });
    // A failed command says only that the connection closed; the event says why.
    const failed = new Promise<never>((_, reject) => client.on('error', reject));
    try {
      const info = await Promise.race([failed, client.info('server')]);
      return /redis_version:(\S+)/.exec(info)?.[1] ?? '0';
    } finally {
      client.disconnect();
    }
  },
};
