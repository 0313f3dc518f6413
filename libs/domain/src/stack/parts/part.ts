import type * as pb from '#protocol';
import type { Kind, Ref } from '../../kind.js';
import type { Ownable } from '../links.js';

/** One replica of a stack's revision. */
export type Copy = { stack: Ref; spec: pb.Stack; templateUids: Record<string, string>; replica: number };

/** A resource as its stack wants it. `path` is that of what declares it, such as roles[1]. */
export type Wanted<Body = unknown> = {
  name: string;
  path: string;
  place: Pick<pb.StackLink, 'replica'> & Partial<Pick<pb.StackLink, 'role' | 'index'>>;
  body: Body;
};

/** What a spec refers to and does not own. The templates are by uid. */
export type Surroundings = { templates: ReadonlyMap<string, pb.TemplateRecord> };

export type Difference = {
  /** Empty if it is as wanted. */
  changes: string[];
  /** Unless it can be changed in place: it is to be replaced in a rollout, or deleted and made again. */
  by?: 'replacing' | 'remaking';
  loss?: string;
};

/** `path` is within the stack. */
export type Fault = { path: string; reason: string; cause: string };

/** The pure half of the operator of one kind: what a spec wants of it, and how one that exists differs. */
export interface Part<Body = unknown, State extends Ownable = Ownable> {
  kind: Pick<Kind, 'name'>;
  wantedIn(copy: Copy): Wanted<Body>[];
  compare(body: Body, found: State): Difference;
  /** Why it cannot be brought from how it is, if it exists, to how it is wanted. */
  faultOf?(wanted: Wanted<Body>, found: State | undefined, surroundings: Surroundings): Fault | undefined;
  /** What its deletion discards. */
  lossOf?(found: State): string;
}

/** The names of the aspects that differ. */
export const differing = (aspects: Record<string, boolean>): string[] =>
  Object.keys(aspects).filter((aspect) => aspects[aspect]);
