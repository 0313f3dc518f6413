import { formatRef, type Ref } from '#domain';

export type Difference = { reason: string; difference: string; remedy: string };

/** A resource that differed at first sight, which may have been a race. */
export type Suspect = {
  kind: string;
  ref: Ref;
  /** Tells apart several suspicions of one resource. */
  aspect?: string;
  /** Looks again. Undefined if all is well, and `moved` if the resource changed during the look. */
  look(): Promise<Difference | undefined | 'moved'>;
};

/** Where a comparison reports to. */
export type Inquiry = {
  deep: boolean;
  signal: AbortSignal;
  count(resources: number): void;
  suspect(suspect: Suspect): Promise<void>;
  /** For a piece that cannot be checked, while the rest can. */
  skip(why: string): void;
};

/** Compares the log with one thing that follows from it. */
export interface Comparison {
  part: string;
  run(inquiry: Inquiry): Promise<void>;
}

export const keyOf = ({ kind, ref, aspect = '' }: Suspect): string => `${kind} ${formatRef(ref)} ${aspect}`;

/** As in `"a", "b", "c" and 4 more`. */
export function someOf(names: string[]): string {
  const shown = names
    .slice(0, 3)
    .map((name) => `"${name}"`)
    .join(', ');
  return names.length > 3 ? `${shown} and ${names.length - 3} more` : shown;
}
