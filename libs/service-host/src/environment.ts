import { closest } from 'fastest-levenshtein';
import { z } from 'zod';
import { misconfigured } from '#errors';
import { clientVariables, retiredVariables, variables } from './variables.js';

export type VariableName = keyof typeof variables;
type ValueOf<Name extends VariableName> = z.infer<(typeof variables)[Name]['form']>;

const prefix = 'TORPOR_';
const names = Object.keys(variables) as VariableName[];

/** An empty variable counts as unset. */
const given = (name: string): string | undefined => process.env[name] || undefined;

function faultIn(name: string, form: z.core.$ZodType): string | undefined {
  const [issue] = z.safeParse(form, given(name)).error?.issues ?? [];
  return issue && `${name} is not ${given(name) ? 'valid' : 'set'}: ${issue.message}`;
}

/** Reads the variables that a shape names. */
function readEnvironment<Shape extends z.ZodRawShape>(shape: Shape): z.infer<z.ZodObject<Shape>> {
  const faults = Object.entries(shape).flatMap(([name, form]) => faultIn(name, form) ?? []);
  if (faults.length > 0) throw misconfigured(faults.join('. '));
  return z.object(shape).parse(Object.fromEntries(Object.keys(shape).map((name) => [name, given(name)])));
}

export const readVariables = <Name extends VariableName>(
  ...wanted: Name[]
): { [Each in Name]: ValueOf<Each> } =>
  readEnvironment(Object.fromEntries(wanted.map((name) => [name, variables[name].form]))) as never;

export const readVariable = <Name extends VariableName>(name: Name): ValueOf<Name> =>
  readVariables(name)[name];

/** What is wrong with the variables that these services read, one sentence for each. */
export function faultsInEnvironment(services: string[], except: VariableName[] = []): string[] {
  return names
    .filter(
      (name) => !except.includes(name) && variables[name].readers.some((reader) => services.includes(reader)),
    )
    .flatMap((name) => faultIn(name, variables[name].form) ?? []);
}

/** A warning for each TORPOR_ variable that nothing reads. */
export function strayVariables(): string[] {
  const known = [...names, ...clientVariables];
  return Object.keys(process.env)
    .filter(
      (name) => name.toUpperCase().startsWith(prefix) && ![...known, ...retiredVariables].includes(name),
    )
    .map(
      (name) =>
        `${name} is not a variable of Torpor, and is ignored. The nearest is ${closest(name.toUpperCase(), known)}.`,
    );
}
