import { clone, create, equals } from '@bufbuild/protobuf';
import * as pb from '#protocol/public';
import { Declared, Handle, type Init, type InnerResource, ObservedSecret, Role, Secret } from './handles.js';
import type { ResourceType } from './resource-type.js';
import { parse } from './schemas.js';

export type RoleOptions = Omit<Init<typeof pb.StackRoleSchema>, 'name'> & { template: string };
export type VolumeOptions = Omit<Init<typeof pb.StackVolumeSchema>, 'name'> & { capacity: string };
export type TimerOptions = Omit<Init<typeof pb.StackTimerSchema>, 'name' | 'role'> & {
  role: Role;
  cron: string;
};
export type StackOptions = Pick<
  Init<typeof pb.StackSchema>,
  'scalingGroups' | 'dependsOn' | 'rollout' | 'maxRecoveries'
>;

/** What the steps have declared so far. Whatever an earlier rendering had and this lacks is deleted. */
export class Desired {
  readonly #resources = new Map<string, Handle>();
  readonly #resourceTypes: readonly ResourceType[];
  #options: StackOptions = {};

  constructor(resourceTypes: readonly ResourceType[]) {
    this.#resourceTypes = resourceTypes;
  }

  get roles(): Role[] {
    return [...this.#resources.values()].filter((each) => each instanceof Role);
  }

  role(name: string, options: RoleOptions): Role {
    // A copy, or editing it would change options that other roles and later calls share.
    const spec = clone(pb.StackRoleSchema, create(pb.StackRoleSchema, { ...options, name }));
    return this.#add(new Role(spec, (...inner) => this.#inner(name, ...inner)));
  }

  /** Each key gets a random value once, and keeps it. */
  secret(name: string, keys: string[]): Secret {
    return this.#add(new Secret('secret', name, create(pb.StackSecretSchema, { name, generate: [...keys] })));
  }

  configMap(name: string, data: Record<string, string>): Declared<'configmap', pb.StackConfigMap> {
    return this.#add(
      new Declared('configmap', name, create(pb.StackConfigMapSchema, { name, data: { ...data } })),
    );
  }

  volume(name: string, options: VolumeOptions): Declared<'volume', pb.StackVolume> {
    return this.#add(new Declared('volume', name, create(pb.StackVolumeSchema, { ...options, name })));
  }

  /** One for each member of the role. */
  timer(name: string, { role, ...options }: TimerOptions): Declared<'timer', pb.StackTimer> {
    const spec = clone(
      pb.StackTimerSchema,
      create(pb.StackTimerSchema, { ...options, name, role: role.name }),
    );
    return this.#add(new Declared('timer', name, spec));
  }

  /** Something of the atespace, by its full name, that the stack reads or waits for and never changes. */
  observe(kind: 'secret', name: string): ObservedSecret;
  observe<Kind extends 'configmap' | 'volume' | 'stack'>(kind: Kind, name: string): Handle<Kind>;
  observe(kind: string, name: string): Handle {
    const handle = kind === 'secret' ? new ObservedSecret(kind, name) : new Handle(kind, name);
    const known = this.#resources.get(handle.id);
    return known && !(known instanceof Declared) ? known : this.#add(handle);
  }

  /** Sets fields of the stack itself. */
  configure(options: StackOptions): void {
    this.#options = { ...this.#options, ...options };
  }

  /** Takes back what an earlier step declared. Nothing else may still refer to it. */
  remove({ id }: Handle): void {
    this.#resources.delete(id);
  }

  /** @internal */
  toRendering(hookedRoles: string[]): Pick<pb.Rendering, 'stack' | 'composition'> {
    const all = [...this.#resources.values()];
    const declared = all.filter((each) => each instanceof Declared);
    const specsOf = <Spec>(kind: string): Spec[] =>
      declared.filter((each) => each.kind === kind).map(({ spec }) => spec);
    const isPlain = ({ id, relations }: Declared): boolean =>
      equals(pb.ResourceRelationsSchema, relations, create(pb.ResourceRelationsSchema, { id }));
    return {
      stack: create(pb.StackSchema, {
        ...this.#options,
        roles: specsOf<pb.StackRole>('role'),
        secrets: specsOf<pb.StackSecret>('secret'),
        configMaps: specsOf<pb.StackConfigMap>('configmap'),
        volumes: specsOf<pb.StackVolume>('volume'),
        timers: specsOf<pb.StackTimer>('timer'),
      }),
      composition: create(pb.CompositionSchema, {
        relations: declared.filter((each) => !isPlain(each)).map(({ relations }) => relations),
        observes: all.filter((each) => !(each instanceof Declared)).map(({ id }) => id),
        innerResources: this.#resourceTypes.flatMap(({ name }) => specsOf<pb.InnerResource>(name)),
        startHooks: hookedRoles.filter((name) => this.#resources.has(`role/${name}`)),
      }),
    };
  }

  #inner(role: string, type: ResourceType, name: string, given: unknown): InnerResource {
    if (!this.#resourceTypes.includes(type))
      throw new Error(
        `Add "${type.name}" to the blueprint's resourceTypes, or its hooks could not be found.`,
      );
    const spec = JSON.parse(JSON.stringify(parse(type.schema, `${type.name}/${name}`, given)));
    const resource = { type: type.name, name, role, spec, forceNew: [...(type.forceNew ?? [])] };
    return this.#add(new Declared(type.name, name, create(pb.InnerResourceSchema, resource)));
  }

  #add<Added extends Handle>(handle: Added): Added {
    if (this.#resources.has(handle.id))
      throw new Error(`${handle.id} is there already. Edit its spec, or choose another name.`);
    this.#resources.set(handle.id, handle);
    return handle;
  }
}
