import { CreateVolumeSnapshotRequestSchema, type VolumeSnapshot, VolumeSnapshotSchema } from '#protocol';
import { listAll } from '#sdk';
import { examples } from '../commands/examples.js';
import { siblingName } from '../commands/names.js';
import { eachNamed } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { formatBytes } from '../output/units.js';
import type { Writable } from './kind.js';

export const volumeSnapshot: Writable<VolumeSnapshot> = {
  schema: VolumeSnapshotSchema,
  noun: 'volume-snapshot',
  aliases: ['volume-snapshots', 'volumesnapshot', 'volumesnapshots'],
  summary: "a volume's content at one time, which new volumes can start with",
  scoped: true,
  columns: {
    VOLUME: ({ sourceVolume }) => sourceVolume,
    SIZE: ({ status }) => formatBytes(Number(status?.usedBytes)),
    STORED: ({ status }) => formatBytes(Number(status?.storedBytes)),
  },
  get: async ({ volumes }, volumeSnapshot) =>
    (await volumes.getVolumeSnapshot({ volumeSnapshot })).volumeSnapshot,
  delete: async ({ volumes }, volumeSnapshot) =>
    (await volumes.deleteVolumeSnapshot({ volumeSnapshot })).volumeSnapshot,
  list: {
    key: 'volumeSnapshots',
    items: ({ volumes }, { atespace }) => listAll(volumes.listVolumeSnapshots, { atespace }),
  },
  manifest: {
    request: CreateVolumeSnapshotRequestSchema,
    create: async ({ volumes }, volumeSnapshot) =>
      (await volumes.createVolumeSnapshot({ volumeSnapshot })).volumeSnapshot,
    needs: ({ metadata, sourceVolume: name }) => ({
      noun: 'volume',
      ref: { atespace: metadata?.atespace ?? '', name },
    }),
  },
  commands(on) {
    on('create')
      .argument('<name...>')
      .requiredOption(
        '--volume <name>',
        'the volume whose content it keeps; a running actor is checkpointed for that',
      )
      .addHelpText('after', examples('create volume-snapshot shop/monday --volume work'))
      .action(
        eachNamed<Flags & { volume: string }>(
          volumeSnapshot,
          'created',
          async ({ client, flags }, metadata) => {
            const wanted = { metadata, sourceVolume: siblingName('--volume', flags.volume, metadata) };
            return (await client.volumes.createVolumeSnapshot({ volumeSnapshot: wanted })).volumeSnapshot;
          },
        ),
      );
  },
};
