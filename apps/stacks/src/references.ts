import { Injectable } from '@nestjs/common';
import type { Permission } from '#access';
import {
  configMapKind,
  cycleThrough,
  describe,
  type Fault,
  identityOf,
  isVisible,
  type Kind,
  presentSpec,
  type Ref,
  secretKind,
  stackKind,
  templateKind,
  templateOfRole,
  volumeKind,
} from '#domain';
import { Resources } from '#event-store';
import type { Stack } from '#protocol';
import { Dependencies } from './dependencies.js';
import { rightTo } from './operators/operator.js';

type Reference = { path: string; kind: Kind; ref: Ref };

/** A fault of this reason is mended by making the thing. */
export const isMissing = ({ reason }: Fault): boolean => reason.endsWith('_MISSING');

/** Stands for the uid of a template that does not exist. */
const noTemplate = 'none';

function referencesIn(spec: Stack, stack: Ref): Reference[] {
  const { atespace } = stack;
  const declares = (own: { name: string }[], wanted: string): boolean =>
    own.some(({ name }) => name === wanted);
  const ofRoles = spec.roles.flatMap((role, index) => {
    const { secrets = [], configMaps = [], volumes = [] } = role.settings ?? {};
    const settings = `roles[${index}].settings`;
    const mounted = [
      { field: 'secrets', kind: secretKind, mounts: secrets, own: spec.secrets },
      { field: 'config_maps', kind: configMapKind, mounts: configMaps, own: spec.configMaps },
    ].flatMap(({ field, kind, mounts, own }) =>
      mounts.flatMap(({ name, optional, atespace: other }, position): Reference[] =>
        // Whether another tenant has it is not to be learnt here.
        optional || (other ? other !== atespace : declares(own, name))
          ? []
          : [{ path: `${settings}.${field}[${position}].name`, kind, ref: { atespace, name } }],
      ),
    );
    const chosen = volumes.flatMap(({ volume: name }, position): Reference[] =>
      declares(spec.volumes, name)
        ? []
        : [{ path: `${settings}.volumes[${position}].volume`, kind: volumeKind, ref: { atespace, name } }],
    );
    return [...mounted, ...chosen];
  });
  const stacks = spec.dependsOn.map((name, index) => ({
    path: `depends_on[${index}]`,
    kind: stackKind,
    ref: { atespace, name },
  }));
  return [...ofRoles, ...stacks];
}

const missing = ({ path, kind, ref }: Reference): Fault => ({
  path,
  reason: `${kind.name.toUpperCase()}_MISSING`,
  cause: `there is no ${describe(kind, ref)}. Create it first`,
});

/** Looks up what a spec names and does not own. */
@Injectable()
export class References {
  constructor(
    private readonly resources: Resources,
    private readonly dependencies: Dependencies,
  ) {}

  async templateUidsOf({ roles }: Stack, stack: Ref): Promise<Record<string, string>> {
    const pins = roles.map(async (role) => {
      const template = await this.resources.find(templateKind, templateOfRole(role, stack));
      return [role.name, isVisible(template) ? identityOf(template).uid : noTemplate];
    });
    return Object.fromEntries(await Promise.all(pins));
  }

  /** Also for a role without members, or a fault would tell what another tenant has. */
  rightsToLookUp({ roles }: Stack, stack: Ref): Permission[] {
    return roles
      .map((role) => templateOfRole(role, stack))
      .filter(({ atespace }) => atespace !== stack.atespace)
      .map((template) => rightTo('use', 'template', template));
  }

  async faultsOf(spec: Stack, templateUids: Record<string, string>, stack: Ref): Promise<Fault[]> {
    const templates = spec.roles.flatMap((role, index) =>
      templateUids[role.name] === noTemplate
        ? missing({ path: `roles[${index}].template`, kind: templateKind, ref: templateOfRole(role, stack) })
        : [],
    );
    const references = referencesIn(spec, stack);
    const found = await Promise.all(references.map(({ kind, ref }) => this.resources.find(kind, ref)));
    const others = references.filter((_, index) => !isVisible(found[index])).map(missing);
    return [...templates, ...others, ...(await this.cyclesOf(spec, stack))];
  }

  private async cyclesOf({ dependsOn }: Stack, stack: Ref): Promise<Fault[]> {
    if (dependsOn.length === 0) return [];
    const others = await this.dependencies.dependentsBeside(stack);
    const edges = new Map(others.map((other) => [identityOf(other).name, presentSpec(other).dependsOn]));
    edges.set(stack.name, dependsOn);
    const cycle = cycleThrough(stack.name, (name) => edges.get(name) ?? []);
    const cause = `makes a cycle: ${cycle?.slice(0, 10).join(' -> ')}`;
    return cycle ? [{ path: 'depends_on', reason: 'DEPENDENCY_CYCLE', cause }] : [];
  }
}
