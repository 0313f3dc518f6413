import { join } from 'node:path';
import { redisTls } from '#tls';
import { keptSecret, writeCertificate, writePrivateFile } from './private-files.js';
import { connectTimeoutMs, dyingWithParent, type ServerKind, serverEnvironment } from './server-kind.js';

const tlsPort = (port: number): string => `port 0
tls-port ${port}
tls-cert-file server.pem
tls-key-file server.key
tls-auth-clients no`;

const configuration = (port: number, password: string, hasTls: boolean): string => `
bind 127.0.0.1
${hasTls ? tlsPort(port) : `port ${port}`}
requirepass ${password}
save ""
appendonly no
`;

export const redis: ServerKind = {
  schemes: ['redis:', 'rediss:'],

  create({ program, directory, port, tls }) {
    const password = keptSecret(join(directory, 'password'));
    return {
      name: 'redis',
      url: `${tls ? 'rediss' : 'redis'}://:${password}@127.0.0.1:${port}`,
      async prepare() {
        const file = join(directory, 'redis.conf');
        if (tls) writeCertificate(directory, tls);
        writePrivateFile(file, configuration(port, password, tls !== undefined));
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
      ...redisTls(url.href),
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
