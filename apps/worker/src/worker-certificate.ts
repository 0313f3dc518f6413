import { join } from 'node:path';
import type { Provider } from '@nestjs/common';
import { Bus } from '#messaging';
import { TunnelCertificateService } from '#protocol';
import { TunnelCertificate } from '#tunnel';
import { WorkerConfig } from './worker-config.js';

const { certifyWorker } = TunnelCertificateService.method;

export const workerCertificate: Provider = {
  provide: TunnelCertificate,
  inject: [Bus, WorkerConfig],
  useFactory: (bus: Bus, { directory }: WorkerConfig) =>
    new TunnelCertificate(
      (publicKey, signal) => bus.call(certifyWorker, { publicKey }, { signal, repeatable: true }),
      join(directory, 'certificate.json'),
    ),
};
