import type { DescMessage, Message } from '@bufbuild/protobuf';
import type { Command } from 'commander';
import type { ResourceMetadata } from '#protocol';
import type { TorporClient } from '#sdk';
import type { Flags, Session } from '../commands/session.js';
import type { Verb } from '../commands/verbs.js';

export type Resource = Message & { metadata?: ResourceMetadata };

/** The atespace is empty for a global resource. */
export type Ref = { atespace: string; name: string };

export const nameOf = (ref?: Ref): string => [ref?.atespace, ref?.name].filter(Boolean).join('/');

export const documentKindOf = ({ documentKind, schema }: Pick<Kind, 'documentKind' | 'schema'>): string =>
  documentKind ?? schema.name;

type Needed = { noun: string; ref?: Ref };

/** How a kind is made from a manifest, and kept equal to it. */
export interface ManifestSupport<R extends Resource> {
  /** The request that `create` sends, whose rules are checked beforehand. */
  request: DescMessage;
  create(client: TorporClient, resource: R): Promise<R | undefined>;
  /** Undefined if the server found no difference, as it alone can for a secret. */
  update?(client: TorporClient, resource: R): Promise<R | undefined>;
  /** The fields that `update` cannot change. Without `update`, none can change. */
  fixed?: string[];
  /**
   * Has the server say what an apply would do, for a kind that may change though its manifest has not.
   * `assumeMissing`: what it names may be made by then.
   */
  rehearse?(
    client: TorporClient,
    resource: R,
    assumeMissing: boolean,
  ): Promise<{ changed: boolean; steps: string[] }>;
  /** What must be applied first, where the order of the kinds is not enough. */
  needs?(resource: R): Needed | Needed[];
}

/** All that the CLI knows of one kind of resource. Its `get`, `delete` and `apply` follow from this. */
export interface Kind<R extends Resource = Resource> {
  schema: DescMessage;
  /** What a document gives as its `kind`, if not the name of the schema. */
  documentKind?: string;
  noun: string;
  /** If it is not the noun with an "s". */
  plural?: string;
  aliases: string[];
  summary: string;
  /** Whether it lives in an atespace. */
  scoped: boolean;
  /** Though scoped, one may have no atespace. */
  mayBeGlobal?: true;
  /** Besides those that every table has. Declared as methods are, so that any kind is a Kind<Resource>. */
  columns: Record<string, { cell(resource: R): string | number | undefined }['cell']>;
  /** What went wrong with it, which is printed below its table. */
  trouble?(resource: R): string | undefined;
  get(client: TorporClient, ref: Ref): Promise<R | undefined>;
  /** Absent if its `commands` give `delete` an action of their own. */
  delete?(client: TorporClient, ref: Ref, flags: Flags): Promise<R | undefined>;
  list?: {
    /** The key of the items in the API's own list response. */
    key: string;
    items(client: TorporClient, flags: Flags): AsyncIterable<R>;
  };
  manifest?: ManifestSupport<R>;
  /** What `--wait` waits for. Returns the resource as it then is. */
  wait?(session: Session, ref: Ref): Promise<R>;
  /** Adds its other commands and options. `on(verb)` is the command `torpor VERB NOUN`. */
  commands?(on: (verb: Verb) => Command): void;
}

export type Writable<R extends Resource = Resource> = Kind<R> & { manifest: ManifestSupport<R> };
