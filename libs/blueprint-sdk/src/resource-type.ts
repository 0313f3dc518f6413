import { z } from 'zod';
import type { HookContext } from './hooks.js';
import { checkName, type Fields, type Schema, type Values } from './schemas.js';

export type ResourceContext<Spec> = HookContext & {
  name: string;
  /** For `delete`, as it was last applied, perhaps under an earlier version of the schema. */
  spec: Spec;
};

export type ResourceTypeOptions<Shape extends Fields> = {
  /** It is recorded in the log, so it should hold no secret. */
  spec: Shape;
  /** If one of these fields changes, the resource is deleted by its old spec, and then applied. */
  forceNew?: (keyof Shape & string)[];
  /** Makes it so, whether or not it exists. */
  apply(context: ResourceContext<Values<Shape>>): Promise<void> | void;
  /** Must also succeed if it is gone. */
  delete(context: ResourceContext<Values<Shape>>): Promise<void> | void;
};

export type ResourceType<Shape extends Fields = Fields> = Omit<ResourceTypeOptions<Shape>, 'spec'> & {
  name: string;
  schema: Schema<Shape>;
};

/** A sort of thing inside a service, such as a database's user. */
export function defineResourceType<Shape extends Fields>(
  name: string,
  { spec, ...rest }: ResourceTypeOptions<Shape>,
): ResourceType<Shape> {
  checkName('a resource type', name);
  return { ...rest, name, schema: z.strictObject(spec) };
}
