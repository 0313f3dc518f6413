import { basename, join, resolve } from 'node:path';
import { create } from '@bufbuild/protobuf';
import { hasCode, hasReason, TorporError } from '#errors';
import { localRegistry, packProject, plainName } from '#images';
import { type ActorTemplate, TemplateSettingsSchema } from '#protocol';
import { defaultDataDirectory, readConnection } from '#sdk';
import { badInput } from '../bad-input.js';
import { parseRef, targetOf } from '../commands/names.js';
import { run } from '../commands/run.js';
import type { Flags, Session } from '../commands/session.js';
import { actorTemplate, waitForGolden } from '../kinds/actor-template.js';
import { nameOf, type Ref } from '../kinds/kind.js';
import { shellWord } from '../output/shell-word.js';
import { remark } from '../output/terminal.js';
import { ensureAtespace, ensureVersion, templateOf, type Version } from './deploy-template.js';
import { upload, withScratch } from './upload.js';

type DeployFlags = Flags & {
  port?: number;
  name?: string;
  probe?: string;
  env?: string[];
  with?: string[];
  public?: boolean;
};

export const deploy = run<DeployFlags>(async (session, [directory = '', ...command]) => {
  const { flags } = session;
  const name = flags.name ?? plainName(basename(resolve(directory)));
  const target = targetOf(actorTemplate, name, flags.atespace ?? parseRef(name, 'default').atespace);
  const isSandbox = command.length === 0;
  if (!isSandbox && !flags.port) throw badInput('Say where the command listens, with --port.');
  if (isSandbox && flags.probe !== undefined)
    throw badInput('--probe needs a command to answer it. Give one after "--".');
  // A mistake in the options is found before the packing, which takes a while.
  templateOf(target, { ...flags, command, image: `${localRegistry}/app@sha256:${'0'.repeat(64)}` });

  const { client } = session;
  const template = await withScratch(async (scratch) => {
    remark(`Packing ${directory}`);
    const packed = await packProject({
      directory,
      name: target.name,
      command,
      programs: flags.with ?? [],
      scratch,
    });
    for (const warning of packed.warnings) remark(`warning: ${warning}`);
    await ensureAtespace(client, target.atespace);
    return templateOf(target, {
      ...flags,
      command: packed.command,
      image: await upload(client, packed.image, target.atespace),
    });
  });
  const version = await ensureVersion(client, template);
  const settingsChanged = await applySettings(session, version.ref);
  if (version.created && !isSandbox && flags.probe === undefined)
    remark('The program gets 20 s to start. With --probe PATH, it is ready as soon as that answers 200.');
  const ready = await untilReady(session, version);
  const outcome = version.created ? 'created' : settingsChanged ? 'updated' : 'unchanged';
  await session.report(actorTemplate, version.ref, outcome, ready);
  process.stderr.write(isSandbox ? sandboxSteps(version) : nextSteps(version, session));
});

/** A new version that does not start is taken back, so that the mended one gets its name. */
async function untilReady(session: Session, { ref, created }: Version): Promise<ActorTemplate> {
  try {
    return await waitForGolden(session, ref);
  } catch (cause) {
    if (!created || !hasReason(cause, 'GOLDEN_BUILD_FAILED')) throw cause;
    const { control } = session.client;
    const failure = actorTemplate.trouble?.(await control.getActorTemplate({ actorTemplate: ref }));
    await control.deleteActorTemplate({ actorTemplate: ref });
    const message = `The program did not start, so ${nameOf(ref)} was not deployed. Mend it, then deploy again. ${failure}`;
    throw new TorporError({ ...cause, message, cause });
  }
}

/** What deploy has no option for stays as the user has set it. */
async function applySettings({ client, flags }: Session<DeployFlags>, ref: Ref): Promise<boolean> {
  const earlier = await client.settings
    .getTemplateSettings({ actorTemplate: ref })
    .catch((error: unknown) => {
      if (!hasCode(error, 'NOT_FOUND')) throw error;
    });
  const own = create(TemplateSettingsSchema, { metadata: ref });
  const settings = {
    ...(earlier?.settings ?? own),
    metadata: own.metadata,
    port: flags.port,
    public: flags.public,
  };
  return (await client.settings.applyTemplateSettings({ settings })).changed;
}

const sandboxSteps = ({ ref }: Version): string => `
It runs no program of its own. Create an actor and work in it:

  torpor create actor ${ref.atespace}/first --template ${ref.name}
  torpor shell ${ref.atespace}/first
`;

function nextSteps({ ref, hasOthers }: Version, { flags, endpoint }: Session<DeployFlags>): string {
  const isLocal = !endpoint;
  const data = flags.data || defaultDataDirectory();
  const { ingress = 'INGRESS_URL', caFile } = (isLocal && readConnection(data)) || {};
  const trust = caFile ? ` --cacert ${shellWord(caFile)}` : '';
  const token = flags.public ? '' : ' -H "torpor-token: $TORPOR_TOKEN"';
  const tokenFile = flags.tokenFile ?? (isLocal && !process.env.TORPOR_TOKEN && join(data, 'root-token'));
  const actor = `${ref.atespace}/first`;
  const lines = [
    '',
    'Create an actor and call it:',
    '',
    `  torpor create actor ${actor} --template ${ref.name}`,
    `  curl${trust} -H 'ate-target-actor: ${actor}'${token} ${ingress}/`,
  ];
  if (token && tokenFile && tokenFile !== '-')
    lines.splice(-1, 0, `  TORPOR_TOKEN=$(cat ${shellWord(tokenFile)})`);
  if (hasOthers) {
    lines.push(
      '',
      'Actors of other versions stay as they are. To move one, which restarts its program and keeps /data:',
      '',
      `  torpor suspend actor ${ref.atespace}/NAME`,
      `  torpor update actor ${ref.atespace}/NAME --template ${ref.name}`,
    );
  }
  return `${lines.join('\n')}\n`;
}
