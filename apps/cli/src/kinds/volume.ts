import { TorporError } from '#errors';
import {
  CreateVolumeRequestSchema,
  type PersistentVolume,
  PersistentVolumeSchema,
  VolumePhase,
} from '#protocol';
import { listAll, type TorporClient } from '#sdk';
import { badInput } from '../bad-input.js';
import { examples } from '../commands/examples.js';
import { siblingName } from '../commands/names.js';
import { waitOption } from '../commands/options.js';
import { poll } from '../commands/poll.js';
import { retryingConflicts } from '../commands/retry.js';
import { eachNamed } from '../commands/run.js';
import type { Flags, Session } from '../commands/session.js';
import { formatBytes } from '../output/units.js';
import { nameOf, type Ref, type Writable } from './kind.js';
import { reclaimOption } from './storage-class.js';
import { addAttachCommand } from './volume-attach.js';

type VolumeFlags = Flags & {
  class?: string;
  capacity?: string;
  reclaim?: string;
  fromSnapshot?: string;
  worker?: string;
  force?: boolean;
};

type Found = Promise<PersistentVolume | undefined>;

const get = async ({ volumes }: TorporClient, volume: Ref): Found =>
  (await volumes.getVolume({ volume })).volume;

async function createVolume({ client, flags }: Session<VolumeFlags>, metadata: Ref): Found {
  const { class: storageClass, capacity, reclaim, fromSnapshot, worker } = flags;
  const sourceSnapshot = fromSnapshot && siblingName('--from-snapshot', fromSnapshot, metadata);
  const volume = { metadata, storageClass, capacity, reclaim, sourceSnapshot, worker };
  return (await client.volumes.createVolume({ volume })).volume;
}

function updateVolume({ client, flags: { capacity, reclaim } }: Session<VolumeFlags>, ref: Ref): Found {
  if (!capacity && !reclaim) throw badInput('Say what to change: --capacity or --reclaim.');
  return retryingConflicts(async () => {
    const volume = { metadata: (await get(client, ref))?.metadata, capacity, reclaim };
    return (await client.volumes.updateVolume({ volume })).volume;
  });
}

/** One that names no worker is made only when its actor wakes, so there is nothing to wait for. */
const untilMade = (session: Session, ref: Ref): Promise<PersistentVolume> =>
  poll<PersistentVolume>(session, `volume ${nameOf(ref)}`, async () => {
    const result = await get(session.client, ref);
    const { phase = VolumePhase.UNSPECIFIED, failure = '' } = result?.status ?? {};
    if (phase === VolumePhase.STALLED)
      throw new TorporError({ code: 'FAILED_PRECONDITION', reason: 'VOLUME_STALLED', message: failure });
    const isUnderWay = [VolumePhase.PENDING, VolumePhase.PROVISIONING, VolumePhase.FAILED].includes(phase);
    return result && !(isUnderWay && result.worker)
      ? { result }
      : { progress: failure || VolumePhase[phase] };
  });

export const volume: Writable<PersistentVolume> = {
  schema: PersistentVolumeSchema,
  noun: 'volume',
  aliases: ['volumes'],
  summary: "a directory that lies outside an actor's snapshots, and can outlive it",
  scoped: true,
  columns: {
    PHASE: ({ status }) => status && VolumePhase[status.phase],
    CLASS: ({ storageClass }) => storageClass,
    CAPACITY: ({ capacity }) => capacity,
    SAVED: ({ status }) => (status?.storedBytes ? formatBytes(Number(status.usedBytes)) : undefined),
    RECLAIM: ({ reclaim }) => reclaim,
    ACTOR: ({ status }) => status?.actor,
    WORKER: ({ status, worker }) => status?.worker || worker,
  },
  trouble: ({ status }) => status?.failure,
  get,
  delete: async ({ volumes }, volume) => (await volumes.deleteVolume({ volume })).volume,
  list: {
    key: 'volumes',
    items: ({ volumes }, { atespace }) => listAll(volumes.listVolumes, { atespace }),
  },
  manifest: {
    request: CreateVolumeRequestSchema,
    create: async ({ volumes }, volume) => (await volumes.createVolume({ volume })).volume,
    // The server fills in what a manifest leaves out, so it alone can tell a change.
    async update({ volumes }, volume) {
      const reply = await volumes.updateVolume({ volume });
      return reply.changed ? reply.volume : undefined;
    },
    needs: ({ metadata, sourceSnapshot: name }) => ({
      noun: 'volume-snapshot',
      ref: { atespace: metadata?.atespace ?? '', name },
    }),
  },
  wait: untilMade,
  commands(on) {
    on('create')
      .argument('<name...>')
      .option('--capacity <size>', 'the most that it may hold, such as 10Gi')
      .option('--class <name>', 'its storage class (default: the default one)')
      .option('--from-snapshot <name>', 'the volume snapshot whose content it starts with')
      .option(
        '--worker <name>',
        'for a local volume: where to make it (default: where its actor first wakes)',
      )
      .addOption(waitOption('it has been made on that worker'))
      .addHelpText(
        'after',
        examples(
          'create volume shop/work --capacity 10Gi',
          'create volume shop/restored --from-snapshot monday',
        ),
      )
      .action(eachNamed(volume, 'created', createVolume));
    on('update')
      .argument('<name...>')
      .option('--capacity <size>', 'the most that it may hold, from the next wake of its actor')
      .addOption(reclaimOption())
      .addHelpText('after', examples('update volume shop/work --capacity 12Gi'))
      .action(eachNamed(volume, 'updated', updateVolume));
    on('retry')
      .argument('<name...>')
      .addOption(waitOption('it has been made'))
      .addHelpText('after', examples('retry volume shop/scratch --wait'))
      .action(
        eachNamed(
          volume,
          'is tried again',
          async ({ client }, ref) => (await client.volumes.retryVolume({ volume: ref })).volume,
        ),
      );
    addAttachCommand(volume, on('attach'));
    on('detach')
      .argument('<name...>')
      .option('--force', 'take it from an actor that has it, which is suspended first')
      .addHelpText('after', examples('detach volume shop/work --force'))
      .action(
        eachNamed<VolumeFlags>(
          volume,
          'detached',
          async ({ client, flags: { force } }, ref) =>
            (await client.volumes.detachVolume({ volume: ref, force })).volume,
        ),
      );
  },
};
