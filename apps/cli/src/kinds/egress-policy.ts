import { create } from '@bufbuild/protobuf';
import { type EgressPolicy, EgressPolicySchema, type EgressRule, ResourceMetadataSchema } from '#protocol';
import { badInput } from '../bad-input.js';
import { examples } from '../commands/examples.js';
import { fileOption } from '../commands/options.js';
import { eachNamed } from '../commands/run.js';
import type { Flags, Session } from '../commands/session.js';
import { inputName } from '../read-input.js';
import type { Kind, Ref } from './kind.js';

function describe({ http, https, tlsPassthrough }: EgressRule): string[] {
  const { hostnames = [], ports } = http ?? https ?? tlsPassthrough ?? {};
  const scheme = http ? 'http' : https ? 'https' : 'tls';
  return hostnames.map(
    (hostname) => `${scheme}://${hostname}:${ports?.all ? '*' : ports?.numbers.join(',')}`,
  );
}

async function readPolicy({ file = '' }: Flags, { atespace }: Ref): Promise<EgressPolicy> {
  const { readManifest } = await import('../manifest/index.js');
  const [document, ...others] = await readManifest(file, [egressPolicy], atespace);
  if (!document || others.length > 0) throw badInput(`${inputName(file)} must hold exactly one policy.`);
  const policy = document.resource as EgressPolicy;
  policy.metadata ??= create(ResourceMetadataSchema, { atespace });
  policy.metadata.name ||= 'default';
  return policy;
}

/** A file that says nothing of the policy it replaces, such as the one that created it, replaces the present one. */
async function guard({ metadata }: EgressPolicy, { client }: Session, actor: Ref): Promise<void> {
  if (!metadata || (metadata.uid && metadata.version)) return;
  const stored = (await client.control.getActorEgressPolicy({ actor })).metadata;
  metadata.uid ||= stored?.uid ?? '';
  metadata.version ||= stored?.version ?? 0n;
}

const writes = [
  ['create', 'createActorEgressPolicy', 'created'],
  ['update', 'updateActorEgressPolicy', 'updated'],
] as const;

export const egressPolicy: Kind<EgressPolicy> = {
  schema: EgressPolicySchema,
  noun: 'egress-policy',
  aliases: ['egress-policies'],
  summary: 'what an actor may reach; it goes by the name of that actor',
  scoped: true,
  columns: { ALLOWS: ({ rules }) => rules.flatMap(describe).join(' ') },
  get: ({ control }, actor) => control.getActorEgressPolicy({ actor }),
  delete: ({ control }, actor) => control.deleteActorEgressPolicy({ actor }),
  commands(on) {
    for (const [verb, method, outcome] of writes) {
      on(verb)
        .argument('<actor>')
        .addOption(fileOption())
        .addHelpText('after', examples(`${verb} egress-policy shop/alice -f policy.yaml`))
        .action(
          eachNamed(egressPolicy, outcome, async (session, actor) => {
            const policy = await readPolicy(session.flags, actor);
            if (verb === 'update') await guard(policy, session, actor);
            return session.client.control[method]({ actor, egressPolicy: policy });
          }),
        );
    }
  },
};
