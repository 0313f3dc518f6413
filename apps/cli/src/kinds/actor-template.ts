import { TorporError } from '#errors';
import { type ActorTemplate, ActorTemplateSchema, CreateActorTemplateRequestSchema } from '#protocol';
import { listActorTemplates } from '#sdk';
import { examples } from '../commands/examples.js';
import { refOf } from '../commands/names.js';
import { fileOption, waitOption } from '../commands/options.js';
import { poll } from '../commands/poll.js';
import { run } from '../commands/run.js';
import type { Session } from '../commands/session.js';
import { nameOf, type Ref, type Writable } from './kind.js';

function goldenPhase({ status }: ActorTemplate): 'READY' | 'FAILED' | 'WARMING' | 'PENDING' {
  const golden = status?.goldenSnapshotStatus;
  if (golden?.goldenTag) return 'READY';
  if (golden?.errorMessage) return 'FAILED';
  return golden?.takeGoldenSnapshotAt ? 'WARMING' : 'PENDING';
}

const goldenError = ({ status }: ActorTemplate): string | undefined =>
  status?.goldenSnapshotStatus?.errorMessage;

/** A build for which no worker is suitable stays pending for good, and the template does not say why. */
async function whyPending({ client }: Session, template: ActorTemplate): Promise<string> {
  const { goldenRef, identityOf } = await import('#domain');
  const actor = goldenRef(identityOf(template).uid);
  // The wait goes on without the cause: the golden actor comes and goes.
  const description = await client.operator.describeActor({ actor }).catch(() => undefined);
  return description?.reason === 'WAKE_REFUSED' ? `pending. ${description.explanation}` : 'pending';
}

export async function waitForGolden(session: Session, ref: Ref): Promise<ActorTemplate> {
  const subject = `the golden snapshot of ${nameOf(ref)}`;
  return poll<ActorTemplate>(session, subject, async () => {
    const template = await session.client.control.getActorTemplate({ actorTemplate: ref });
    const phase = goldenPhase(template);
    if (phase === 'FAILED') {
      const message = `Building ${subject} failed: ${goldenError(template)}. Delete the template and create a mended one.`;
      throw new TorporError({ code: 'FAILED_PRECONDITION', reason: 'GOLDEN_BUILD_FAILED', message });
    }
    if (phase === 'READY') return { result: template };
    return { progress: phase === 'PENDING' ? await whyPending(session, template) : 'warming' };
  });
}

async function createFromFile(session: Session): Promise<void> {
  const { file = '', atespace } = session.flags;
  const { pinImages, readManifest, validate } = await import('../manifest/index.js');
  const written = await readManifest<Writable>(file, [actorTemplate], atespace);
  await pinImages(session, written);
  for (const { kind, resource } of validate(written)) {
    await session.report(
      kind,
      refOf(resource),
      'created',
      await kind.manifest.create(session.client, resource),
    );
  }
}

export const actorTemplate: Writable<ActorTemplate> = {
  schema: ActorTemplateSchema,
  noun: 'actor-template',
  aliases: ['template', 'actor-templates', 'templates'],
  summary: 'the recipe for actors, which never changes',
  scoped: true,
  columns: {
    CONTAINERS: ({ containers }) => containers.map(({ name }) => name).join(','),
    SANDBOX: ({ sandboxConfig }) => sandboxConfig?.configName,
    GOLDEN: goldenPhase,
  },
  trouble: goldenError,
  get: ({ control }, actorTemplate) => control.getActorTemplate({ actorTemplate }),
  delete: ({ control }, actorTemplate) => control.deleteActorTemplate({ actorTemplate }),
  list: { key: 'actorTemplates', items: (client, { atespace }) => listActorTemplates(client, { atespace }) },
  manifest: {
    request: CreateActorTemplateRequestSchema,
    create: ({ control }, actorTemplate) => control.createActorTemplate({ actorTemplate }),
  },
  wait: waitForGolden,
  commands(on) {
    on('get').addOption(waitOption('the golden snapshot is built'));
    on('create')
      .addOption(fileOption())
      .addOption(waitOption('the golden snapshot is built'))
      .addHelpText('after', examples('create template -f basket.yaml --wait'))
      .action(run(createFromFile));
  },
};
