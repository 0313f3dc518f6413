import { join } from 'node:path';
import { natsTls } from '#tls';
import { localSubscriber, subscriberUserEntry, workerUserEntry } from './nats-users.js';
import { keptSecret, writeCertificate, writePrivateFile } from './private-files.js';
import { connectTimeoutMs, dyingWithParent, type ServerKind, serverEnvironment } from './server-kind.js';

const configuration = (port: number, password: string, others: string[]): string => `
listen: "127.0.0.1:${port}"
max_payload: 8MB
authorization {
  timeout: 10
  users: [
    { user: "torpor", password: "${password}" }
    ${others.join('\n    ')}
  ]
}
jetstream { sync_interval: always }
`;

const tlsConfiguration = 'tls { cert_file: "server.pem", key_file: "server.key", timeout: 10 }\n';

function credentialsOf({ username, password }: URL): { user?: string; pass?: string; token?: string } {
  if (password) return { user: decodeURIComponent(username), pass: decodeURIComponent(password) };
  return username ? { token: decodeURIComponent(username) } : {};
}

export const nats: ServerKind = {
  schemes: ['nats:', 'tls:'],

  create({ program, directory, port, tls, workerPasswords = {}, subscriberPassword }) {
    const others = Object.entries(workerPasswords).map((entry) => workerUserEntry(...entry));
    if (subscriberPassword) others.push(subscriberUserEntry(localSubscriber, subscriberPassword));
    const password = keptSecret(join(directory, 'password'));
    return {
      name: 'nats',
      url: `${tls ? 'tls' : 'nats'}://torpor:${password}@127.0.0.1:${port}`,
      async prepare() {
        const file = join(directory, 'nats.conf');
        if (tls) writeCertificate(directory, tls);
        writePrivateFile(file, configuration(port, password, others) + (tls ? tlsConfiguration : ''));
        return {
          argv: [...dyingWithParent('TERM'), program.path, '--config', file, '--store_dir', directory],
          cwd: directory,
          env: serverEnvironment(program),
          readyLine: /Server is ready/,
          stopSignal: 'SIGTERM',
        };
      },
    };
  },

  async inspect(url) {
    const { connect } = await import('nats');
    const connection = await connect({
      servers: url.host,
      ...credentialsOf(url),
      tls: natsTls([url]),
      reconnect: false,
      timeout: connectTimeoutMs,
    });
    const { info } = connection;
    await connection.close();
    if (!info?.jetstream) throw new Error('JetStream is off; start it with --jetstream');
    return info.version;
  },
};
