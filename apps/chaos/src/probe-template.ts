import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { packImage } from '#images';
import { ActorMetadataField, awaitGoldenBuild, SandboxClass, type TorporClient, uploadImage } from '#sdk';
import { packageRoot } from '#toolchain';
import { probeTemplate } from './clients/operations.js';
import { atespace } from './history/records.js';

const goldenLimitMs = 180_000;

/** Makes the run's atespace and template, and waits for the golden snapshot. */
export async function deployProbe(api: TorporClient, scratch: string): Promise<void> {
  await mkdir(scratch);
  const image = await packImage({
    directory: join(packageRoot(), 'apps/chaos/probe'),
    programs: ['node'],
    scratch,
  });
  await uploadImage(api, image);
  await api.control.createAtespace({ atespace: { metadata: { name: atespace } } });
  const uidFile = { actorMetadata: { items: [{ field: ActorMetadataField.UID, path: 'uid' }] } };
  await api.control.createActorTemplate({
    actorTemplate: {
      metadata: probeTemplate,
      containers: [
        {
          name: 'probe',
          image: image.reference,
          command: ['node', 'server.js'],
          wakeupProbe: { httpGet: { path: '/healthz', port: 80 } },
          volumeMounts: [
            { name: 'data', mountPath: '/data' },
            { name: 'self', mountPath: '/self' },
          ],
        },
      ],
      volumes: [
        { name: 'data', durableDir: {} },
        { name: 'self', systemInfo: { dataSources: [uidFile] } },
      ],
      // Only a sandbox with a limit has a cgroup to leave behind.
      resources: { limits: [{ name: 'memory', quantity: '256Mi' }] },
      snapshotConfig: { storageLocation: 'torpor://default' },
      sandboxConfig: { sandboxClass: SandboxClass.GVISOR, configName: 'gvisor-default' },
    },
  });
  await api.settings.applyTemplateSettings({
    settings: {
      metadata: probeTemplate,
      recover: 'auto',
      wakeHook: '/woken',
      checkpointEvery: '10s',
      keepSnapshots: 1,
      idle: { freezeAfter: '2s' },
    },
  });
  const golden = await awaitGoldenBuild(api, probeTemplate, goldenLimitMs);
  if (!golden) throw new Error(`The probe had no golden snapshot after ${goldenLimitMs / 1000} s.`);
  if (golden.errorMessage) throw new Error(`The probe does not start: ${golden.errorMessage}`);
}
