import { z } from 'zod';
import { TorporError } from '#errors';

export const portVariable = z.coerce.number().int().min(0).max(65535);

/** Reads the environment variables that a shape names. An empty one counts as unset. */
export function readEnvironment<Shape extends z.ZodRawShape>(shape: Shape): z.infer<z.ZodObject<Shape>> {
  const given = Object.fromEntries(Object.keys(shape).map((name) => [name, process.env[name] || undefined]));
  const result = z.object(shape).safeParse(given);
  if (result.success) return result.data;
  const faults = result.error.issues.map(({ path, message }) => {
    const name = String(path[0]);
    return given[name] === undefined ? `${name} is not set` : `${name}: ${message}`;
  });
  throw new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'BAD_CONFIGURATION',
    message: `Correct the environment: ${faults.join('; ')}.`,
  });
}
