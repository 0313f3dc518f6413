import { create, type MessageInitShape } from '@bufbuild/protobuf';
import type { z } from 'zod';
import * as pb from '#protocol/public';
import { hostOf } from './members.js';
import type { ResourceType } from './resource-type.js';
import type { Fields, Schema } from './schemas.js';
import { type SecretText, secretKey } from './secret-text.js';

export type Init<Desc extends Parameters<typeof create>[0]> = Exclude<
  MessageInitShape<Desc>,
  { $typeName: string }
>;

/** A resource that the stack declares or observes. */
export class Handle<Kind extends string = string> {
  readonly id: string;

  constructor(
    readonly kind: Kind,
    readonly name: string,
  ) {
    this.id = `${kind}/${name}`;
  }
}

function addTo(list: string[], items: string[]): void {
  list.push(...new Set(items.filter((item) => !list.includes(item))));
}

const idsOf = (handles: Handle[]): string[] => handles.map(({ id }) => id);

export class ObservedSecret extends Handle<'secret'> {
  key(key: string): SecretText {
    return secretKey(this.name, key);
  }
}

/** A connection detail. */
export class Detail {
  constructor(readonly spec: pb.ConnectionDetail) {}

  /** It is first published when these are ready. */
  waitsFor(...resources: Handle[]): this {
    addTo(this.spec.waitsFor, idsOf(resources));
    return this;
  }
}

/** A resource that the stack owns. A later step may edit its `spec`. */
export class Declared<Kind extends string = string, Spec = unknown> extends Handle<Kind> {
  readonly relations: pb.ResourceRelations;

  constructor(
    kind: Kind,
    name: string,
    readonly spec: Spec,
  ) {
    super(kind, name);
    this.relations = create(pb.ResourceRelationsSchema, { id: this.id });
  }

  /** It is not made until these are ready or published. Once it exists, it waits no more. */
  waitsFor(...others: (Handle | Detail)[]): this {
    for (const other of others) {
      if (other instanceof Detail) addTo(this.relations.waitsForDetails, [other.spec.key]);
      else addTo(this.relations.waitsFor, [other.id]);
    }
    return this;
  }

  /** They are not deleted while this exists. */
  protects(...others: Declared[]): this {
    addTo(this.relations.protects, idsOf(others));
    return this;
  }

  /** This is not deleted while they exist. */
  protectedBy(...others: Declared[]): this {
    addTo(this.relations.protectedBy, idsOf(others));
    return this;
  }

  /** It stays when it leaves the stack, and when the stack is deleted. */
  retained(retained = true): this {
    this.relations.retained = retained;
    return this;
  }
}

export class Secret extends Declared<'secret', pb.StackSecret> {
  key(key: string): SecretText {
    if (this.spec.generate.includes(key)) return secretKey(this.name, key);
    throw new Error(
      `The secret "${this.name}" has no key "${key}". It has ${this.spec.generate.join(', ')}.`,
    );
  }
}

export type InnerResource = Declared<string, pb.InnerResource>;

export type MountOptions = Pick<Init<typeof pb.FileMountSchema>, 'directory' | 'keys' | 'optional'>;

type DeclareInner = (type: ResourceType, name: string, spec: unknown) => InnerResource;

const connectionSecret = 'connection';

export class Role extends Declared<'role', pb.StackRole> {
  /** Where the stack's members reach any member of this role. */
  readonly host = hostOf(this.name);
  readonly #declareInner: DeclareInner;

  constructor(spec: pb.StackRole, declareInner: DeclareInner) {
    super('role', spec.name, spec);
    this.#declareInner = declareInner;
  }

  get settings(): pb.ActorSettings {
    this.spec.settings ??= create(pb.ActorSettingsSchema);
    return this.spec.settings;
  }

  /** They are resumed and updated before it, and suspended and deleted after it. */
  startsAfter(...roles: Role[]): this {
    addTo(
      this.spec.startsAfter,
      roles.map(({ name }) => name),
    );
    return this;
  }

  /** Its members get the keys as files in /run/torpor/secrets/NAME or /run/torpor/config/NAME. */
  mounts({ kind, name }: Handle<'secret' | 'configmap'>, options: MountOptions = {}): this {
    const mounts = kind === 'secret' ? this.settings.secrets : this.settings.configMaps;
    mounts.push(create(pb.FileMountSchema, { ...options, name }));
    return this;
  }

  /** It waits for these details, and its members get them and no others in /run/torpor/secrets/connection. */
  receives(...details: [Detail, ...Detail[]]): this {
    const keys = details.map(({ spec }) => spec.key);
    const mount = this.settings.secrets.find(({ name }) => name === connectionSecret);
    if (mount) addTo(mount.keys, keys);
    else this.mounts(new Handle('secret', connectionSecret), { keys: [...new Set(keys)] });
    return this.waitsFor(...details);
  }

  /** Declares something inside its service. That waits for the role, and protects it. */
  declare<Shape extends Fields>(
    type: ResourceType<Shape>,
    name: string,
    spec: z.input<Schema<Shape>>,
  ): InnerResource {
    return this.#declareInner(type as ResourceType, name, spec);
  }
}
