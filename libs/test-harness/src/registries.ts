import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ManagedProcess, reserveFreePort } from '#servers';
import { temporaryDirectory } from './temporary-directory.js';

export const skopeo = async (...args: string[]) => (await promisify(execFile)('skopeo', args)).stdout;

/** An OCI layout that a test fills by hand. */
export class Layout {
  readonly directory = join(temporaryDirectory(), 'layout');

  constructor() {
    mkdirSync(join(this.directory, 'blobs/sha256'), { recursive: true });
    writeFileSync(join(this.directory, 'oci-layout'), '{"imageLayoutVersion":"1.0.0"}');
  }

  /** `type` ends the media type, as in `manifest.v1+json`. */
  blob(type: string, content: Buffer | object) {
    const bytes = Buffer.isBuffer(content) ? content : Buffer.from(JSON.stringify(content));
    const hex = createHash('sha256').update(bytes).digest('hex');
    writeFileSync(join(this.directory, 'blobs/sha256', hex), bytes);
    return { mediaType: `application/vnd.oci.image.${type}`, digest: `sha256:${hex}`, size: bytes.length };
  }

  /** Adds a manifest or index. */
  document(type: 'manifest' | 'index', fields: object) {
    const mediaType = `application/vnd.oci.image.${type}.v1+json`;
    return this.blob(`${type}.v1+json`, { schemaVersion: 2, mediaType, ...fields });
  }

  /** Makes this the layout's one image. */
  publish(descriptor: object, tag = 'v1') {
    const manifests = [{ ...descriptor, annotations: { 'org.opencontainers.image.ref.name': tag } }];
    writeFileSync(join(this.directory, 'index.json'), JSON.stringify({ schemaVersion: 2, manifests }));
    return this.directory;
  }
}

export const registryLogin = { username: 'robot', password: 'hush-7f3a9c-login' };

/** That login, hashed with bcrypt. */
const htpasswd = 'robot:$2b$04$dgy1nWVn2z/sO1.PouqkYuWONjb.xKQRkSrqAPvgssN/kEV/w5d46\n';

/** Debian's docker-registry, on loopback over plain HTTP. Its address is fixed before it starts. */
export async function placeRegistry({ needsLogin = false } = {}) {
  const { port, release } = await reserveFreePort();
  const host = `127.0.0.1:${port}`;
  const directory = temporaryDirectory();
  const config = join(directory, 'config.yml');
  const storage = { filesystem: { rootdirectory: join(directory, 'data') } };
  const users = join(directory, 'htpasswd');
  writeFileSync(users, htpasswd);
  writeFileSync(
    config,
    JSON.stringify({
      version: '0.1',
      storage,
      validation: { manifests: { urls: { allow: ['^http://127'] } } },
      http: { addr: host },
      ...(needsLogin && { auth: { htpasswd: { realm: 'test', path: users } } }),
    }),
  );
  const requests: string[] = [];
  let running: ManagedProcess | undefined;
  return {
    host,
    /** Each as `GET /v2/...`. */
    requests,
    async start() {
      running = new ManagedProcess(
        'docker-registry',
        {
          argv: ['setpriv', '--pdeathsig', 'TERM', 'docker-registry', 'serve', config],
          env: { PATH: process.env.PATH },
          readyLine: /listening on/,
          stopSignal: 'SIGTERM',
        },
        (line) => requests.push(...(/"([A-Z]+ \/\S*) HTTP/.exec(line)?.slice(1) ?? [])),
      );
      await running.untilReady();
    },
    stop: async () => running?.stop(),
    release,
    push: (layout: string, name: string) =>
      skopeo(
        'copy',
        '--all',
        '--preserve-digests',
        '--dest-tls-verify=false',
        ...(needsLogin ? [`--dest-creds=${registryLogin.username}:${registryLogin.password}`] : []),
        `oci:${layout}`,
        `docker://${host}/${name}`,
      ),
  };
}
