import { z } from 'zod';
import { shortNamePattern } from '#text';

/** Fields by name, each with a zod schema. */
export type Fields = z.ZodRawShape;

/** It refuses a field that it does not know, since that is usually a misspelt one. */
export type Schema<Shape extends Fields> = z.ZodObject<Shape, z.core.$strict>;

export type Values<Shape extends Fields> = z.output<Schema<Shape>>;

/** Values that do not fit their schema. Each fault begins with its path. */
export class InvalidValues extends Error {
  constructor(readonly faults: string[]) {
    super(faults.join('; '));
  }
}

function faultsOf(root: string, issue: z.core.$ZodIssue): string[] {
  const at = (...more: string[]): string => root + z.core.toDotPath(['_', ...issue.path, ...more]).slice(1);
  if (issue.code === 'unrecognized_keys') return issue.keys.map((key) => `${at(key)}: is not a known field`);
  if (issue.code === 'invalid_key') return issue.issues.map(({ message }) => `${at()}: ${message}`);
  return [`${at()}: ${issue.message}`];
}

const absence: z.core.$ZodErrorMap = ({ input }) => (input === undefined ? 'is required' : undefined);

export function parse<Shape extends Fields>(
  schema: Schema<Shape>,
  root: string,
  given: unknown,
): Values<Shape> {
  const parsed = schema.safeParse(given ?? {}, { error: absence });
  if (parsed.success) return parsed.data;
  throw new InvalidValues(parsed.error.issues.flatMap((issue) => faultsOf(root, issue)));
}

export function checkName(what: string, name: string): void {
  if (shortNamePattern.test(name)) return;
  throw new Error(
    `${JSON.stringify(name)} cannot name ${what}. Use up to 63 lowercase letters and digits, with "-" between.`,
  );
}
