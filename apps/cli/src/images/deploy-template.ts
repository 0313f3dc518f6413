import { create, equals } from '@bufbuild/protobuf';
import { admit } from '#admission';
import { idleCommand, present } from '#domain';
import { hasCode } from '#errors';
import {
  type ActorTemplate,
  ActorTemplateSchema,
  CreateActorTemplateRequestSchema,
  SandboxClass,
} from '#protocol';
import { listActorTemplates, type TorporClient } from '#sdk';
import { refOf } from '../commands/names.js';
import type { Ref } from '../kinds/kind.js';

export type Recipe = { image: string; command: string[]; port?: number; probe?: string; env?: string[] };

export type Version = {
  ref: Ref;
  created: boolean;
  /** Whether the same name has other versions, whose actors the user may want to move. */
  hasOthers: boolean;
};

/** The template as the server would store it. */
export function templateOf(metadata: Ref, { image, command, port, probe, env = [] }: Recipe): ActorTemplate {
  const variables = new Map(port ? [['PORT', String(port)]] : []);
  for (const pair of env) variables.set(pair.slice(0, pair.indexOf('=')), pair.slice(pair.indexOf('=') + 1));
  const container = {
    name: 'app',
    image,
    command: command.length > 0 ? command : [idleCommand],
    env: Array.from(variables, ([name, value]) => ({ name, value })),
    wakeupProbe: probe === undefined ? undefined : { httpGet: { path: probe, port } },
    volumeMounts: [{ name: 'data', mountPath: '/data' }],
  };
  const actorTemplate = create(ActorTemplateSchema, {
    metadata,
    containers: [container],
    volumes: [{ name: 'data', durableDir: {} }],
    snapshotConfig: { storageLocation: 'torpor://default' },
    sandboxConfig: { sandboxClass: SandboxClass.GVISOR, configName: 'gvisor-default' },
  });
  const request = create(CreateActorTemplateRequestSchema, { actorTemplate });
  return present(admit(CreateActorTemplateRequestSchema, request).actorTemplate);
}

const specOf = (template: ActorTemplate): ActorTemplate => ({
  ...template,
  metadata: undefined,
  status: undefined,
});

/** A tenant may not create atespaces, and learns from the next call whether it may use this one. */
export async function ensureAtespace({ control }: TorporClient, name: string): Promise<void> {
  try {
    await control.getAtespace({ atespace: { name } }).catch(async (error: unknown) => {
      if (!hasCode(error, 'NOT_FOUND')) throw error;
      await control.createAtespace({ atespace: { metadata: { name } } });
    });
  } catch (error) {
    if (!hasCode(error, 'ALREADY_EXISTS', 'PERMISSION_DENIED')) throw error;
  }
}

/** Templates never change, so NAME is followed by NAME-v2 and so on. One that is equal is used again. */
export async function ensureVersion(client: TorporClient, wanted: ActorTemplate): Promise<Version> {
  const { atespace, name } = refOf(wanted);
  const numbers: number[] = [];
  let equal: Ref | undefined;
  for await (const template of listActorTemplates(client, { atespace })) {
    const match = new RegExp(`^${name}(?:-v(\\d{1,5}))?$`).exec(refOf(template).name);
    if (!match) continue;
    numbers.push(Number(match[1] ?? 1));
    if (equals(ActorTemplateSchema, specOf(template), specOf(wanted))) equal = refOf(template);
  }
  if (equal) return { ref: equal, created: false, hasOthers: numbers.length > 1 };
  const hasOthers = numbers.length > 0;
  const ref = { atespace, name: hasOthers ? `${name}-v${Math.max(...numbers) + 1}` : name };
  const metadata = { ...present(wanted.metadata), ...ref };
  await client.control.createActorTemplate({ actorTemplate: { ...wanted, metadata } });
  return { ref, created: true, hasOthers };
}
