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
type Found = Mounting & Reading;

const { getMountedFiles } = pb.MountService.method;

/** They travel in one message of NATS. */
const maxMountedMiB = 4;

const filesOf = ({ path, mount, values }: Found): File[] =>
  [...values]
    .filter(([key]) => mount.keys.length === 0 || mount.keys.includes(key))
    .map(([key, content]) => ({ path: `${path}/${key}`, content }));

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
    const found = (await Promise.all(mountingsOf(actor, template).map((each) => this.find(each)))).flat();
    const files = found.flatMap(filesOf);
    const bytes = files.reduce((sum, { path, content }) => sum + path.length + content.length, 0);
    if (bytes > maxMountedMiB * 1024 * 1024)
      throw cannotMount(
        `its settings mount ${bytes} bytes, and may mount ${maxMountedMiB} MiB. Mount fewer keys.`,
      );
    // Last, since a wake that fails gives out nothing, and is tried again and again.
    const secrets = found.filter(({ kind }) => kind === secretKind);
    await Promise.all(secrets.map((secret) => this.record(secret, refOf(actor.metadata))));
    return { files };
  }

  /** Empty for an optional one that is missing. */
  private async find(mounting: Mounting): Promise<Found[]> {
    const { kind, source, mount } = mounting;
    const reading = await this.read(mounting);
    const lacking = reading ? mount.keys.find((key) => !reading.values.has(key)) : '';
    if (lacking !== undefined && !mount.optional)
      throw cannotMount(
        `its settings mount ${lacking && `the key "${lacking}" of `}the ${describe(kind, source)}, which does not exist. ` +
          'Create that, or make the mount optional.',
      );
    return reading ? [{ ...mounting, ...reading }] : [];
  }

  private record({ source, stored }: Found, actor: Ref): Promise<void> {
    return this.audit.record({
      action: 'mount',
      resource: secretKind.name,
      resourceRef: source.name,
      atespace: source.atespace,
      outcome: 'success',
      metadata: { version: String(numberOf(stored)), actor: formatRef(actor), worker: callingWorker() ?? '' },
    });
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
