import { existsSync } from 'node:fs';
import { chmod, mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { Injectable } from '@nestjs/common';
import { Bus } from '#messaging';
import { TrustService } from '#protocol';
import type { Mount } from '#sandbox';
import { readDialerSettings } from '#service-host';
import { WorkerConfig } from '../worker-config.js';

/** Under /dev, where it meets neither an image's files nor a volume. */
const destination = '/dev/.trust';
const [bundleFile, extraFile] = ['bundle.pem', 'extra.pem'];

const bundleVariables = [
  'SSL_CERT_FILE',
  'CURL_CA_BUNDLE',
  'GIT_SSL_CAINFO',
  'REQUESTS_CA_BUNDLE',
  'AWS_CA_BUNDLE',
  'GRPC_DEFAULT_SSL_ROOTS_FILE_PATH',
];

/** What points programs at the certificates. */
export const trustVariables: string[] = [
  ...bundleVariables.map((name) => `${name}=${destination}/${bundleFile}`),
  `NODE_EXTRA_CA_CERTS=${destination}/${extraFile}`,
];

/** The certificates that sandboxes trust: one directory, which all of them mount. */
@Injectable()
export class TrustStore {
  /** The operator's. */
  private readonly extraAuthorities: string[];
  private readonly directory: string;
  private writing: Promise<void> | undefined;

  constructor(
    private readonly bus: Bus,
    config: WorkerConfig,
  ) {
    this.extraAuthorities = readDialerSettings().extraAuthorities;
    this.directory = config.path('trust');
  }

  /** Only a worker's first sandbox ever waits for the identity service. */
  async mount(): Promise<Mount> {
    if (!this.writing) {
      this.writing = this.write();
      this.writing.catch(() => {
        this.writing = undefined;
      });
    }
    if (!existsSync(join(this.directory, bundleFile))) await this.writing;
    return { source: this.directory, destination, readonly: true };
  }

  private async write(): Promise<void> {
    const { pem } = await this.bus.call(
      TrustService.method.getTrustBundle,
      { name: 'egress-mitm.ate.dev' },
      { repeatable: true },
    );
    const extra = [pem, ...this.extraAuthorities];
    await mkdir(this.directory, { recursive: true });
    await chmod(this.directory, 0o755);
    await this.replace(extraFile, extra);
    await this.replace(bundleFile, [...extra, ...rootCertificates]);
  }

  private async replace(name: string, certificates: string[]): Promise<void> {
    const file = join(this.directory, name);
    const content = certificates.map((pem) => `${pem.trim()}\n`).join('');
    if ((await readFile(file, 'utf8').catch(() => '')) === content) return;
    await writeFile(`${file}.new`, content, { flush: true });
    await chmod(`${file}.new`, 0o644);
    await rename(`${file}.new`, file);
  }
}
