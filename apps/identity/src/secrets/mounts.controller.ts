import { Controller } from '@nestjs/common';
import { Audit } from '#audit';
import {
  atespaceKind,
  cannotMount,
  describe,
  formatRef,
  globalRef,
  type Mounting,
  mountingsOf,
  numberOf,
  type Ref,
  refOf,
  secretKind,
  templateKind,
} from '#domain';
import { hasCode, messageOf } from '#errors';
import { Resources, requirePlacedOnCaller } from '#event-store';
import { callingWorker, Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { type Reading, ValueSets } from './value-sets.js';

type File = { path: string; content: Buffer };

const { getMountedFiles } = pb.MountService.method;

/** They travel in one message of NATS. */
const maxMountedMiB = 4;

/** What a worker gets follows from the log, and not from what it asks for. */
@Controller()
export class MountsController {
  constructor(
    private readonly sets: ValueSets,
    private readonly resources: Resources,
    private readonly audit: Audit,
  ) {}

  @Handles(getMountedFiles)
  async get(request: pb.GetMountedFilesRequest): Promise<Reply<typeof getMountedFiles>> {
    const actor = await requirePlacedOnCaller(this.resources, request);
    const template = await this.resources.find(templateKind, refOf(actor.template?.metadata));
    const mounted = mountingsOf(actor, template).map((mounting) =>
      this.filesOf(mounting, refOf(actor.metadata)),
    );
    const files = (await Promise.all(mounted)).flat();
    const bytes = files.reduce((sum, { path, content }) => sum + path.length + content.length, 0);
    if (bytes <= maxMountedMiB * 1024 * 1024) return { files };
    throw cannotMount(
      `its settings mount ${bytes} bytes, and may mount ${maxMountedMiB} MiB. Mount fewer keys.`,
    );
  }

  private async filesOf(mounting: Mounting, actor: Ref): Promise<File[]> {
    const { kind, source, path, mount } = mounting;
    const reading = await this.read(mounting);
    const lacking = reading ? mount.keys.find((key) => !reading.values.has(key)) : '';
    if (lacking !== undefined && !mount.optional)
      throw cannotMount(
        `its settings mount ${lacking && `the key "${lacking}" of `}the ${describe(kind, source)}, which does not exist. ` +
          'Create that, or make the mount optional.',
      );
    if (!reading) return [];
    if (kind === secretKind) {
      await this.audit.record({
        action: 'mount',
        resource: kind.name,
        resourceRef: source.name,
        atespace: source.atespace,
        outcome: 'success',
        metadata: {
          version: String(numberOf(reading.stored)),
          actor: formatRef(actor),
          worker: callingWorker() ?? '',
        },
      });
    }
    return [...reading.values]
      .filter(([key]) => mount.keys.length === 0 || mount.keys.includes(key))
      .map(([key, content]) => ({ path: `${path}/${key}`, content }));
  }

  private async read({ kind, source, mount }: Mounting): Promise<Reading | undefined> {
    try {
      const reading = await this.sets.read(kind, source);
      // After the read, so that the atespace cannot have passed to another before it.
      if (mount.atespaceUid)
        await this.resources.get(atespaceKind, { ...globalRef(source.atespace), uid: mount.atespaceUid });
      return reading;
    } catch (error) {
      if (hasCode(error, 'NOT_FOUND')) return undefined;
      throw hasCode(error, 'DATA_LOSS') ? cannotMount(messageOf(error)) : error;
    }
  }
}
