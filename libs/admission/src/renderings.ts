import { create } from '@bufbuild/protobuf';
import { connectionName, detailId, present, secretsIn, specOfStack } from '#domain';
import * as pb from '#protocol';
import { admit } from './admit.js';
import { badComposition, badDetails } from './composition-rules.js';
import { firstOf, InvalidRequest, type Violation } from './violations.js';

function* notItsToSet({ stack, composition }: pb.Rendering): Generator<Violation> {
  for (const field of ['metadata', 'status', 'blueprint', 'parameters', 'composition'] as const)
    if (stack?.[field]) yield { path: `stack.${field}`, cause: 'must be left out' };
  if ((stack?.replicas ?? 1) !== 1) yield { path: 'stack.replicas', cause: 'must be 1. Scale its roles' };
  if (composition?.details.length) yield { path: 'composition.details', cause: 'must be left out' };
  const taken = stack?.secrets.findIndex(({ name }) => name === connectionName) ?? -1;
  if (taken >= 0) yield { path: `stack.secrets[${taken}].name`, cause: 'is that of the connection details' };
}

function refuse(violations: Iterable<Violation>): void {
  const first = firstOf(violations);
  if (first.length > 0) throw new InvalidRequest(first);
}

/** Checks all but its stack, so that its results can be shown whatever that is like. */
export function admitResults({ results, outputs }: pb.Rendering): void {
  admit(pb.RenderingSchema, create(pb.RenderingSchema, { results, outputs }));
}

/**
 * The spec that a blueprint's rendering makes of a stack. It is held to all that an applied stack is, and has no
 * value of a connection detail. Throws one INVALID_ARGUMENT that lists the violations.
 */
export function admitRendering(
  named: Pick<pb.Stack, 'metadata' | 'blueprint' | 'parameters'>,
  rendering: pb.Rendering,
): pb.Stack {
  const { details, composition = create(pb.CompositionSchema) } = admit(pb.RenderingSchema, {
    ...rendering,
    stack: undefined,
  });
  refuse([...notItsToSet(rendering), ...badDetails(details)]);
  const rendered = rendering.stack ?? create(pb.StackSchema);
  const connection = create(pb.StackSecretSchema, {
    name: connectionName,
    generate: details.map(({ key }) => key),
  });
  const waits = details.map(({ key, value, waitsFor }) => {
    const sources = secretsIn(present(value)).map(({ name }) => `secret/${name}`);
    return create(pb.ResourceRelationsSchema, {
      id: detailId(key),
      waitsFor: [...new Set([...waitsFor, ...sources])],
    });
  });
  const { metadata, blueprint, parameters } = named;
  const stack = {
    ...rendered,
    ...{ metadata, blueprint, parameters },
    secrets: [...rendered.secrets, ...(details.length > 0 ? [connection] : [])],
    composition: { ...composition, details: waits },
  };
  const spec = present(
    admit(pb.ApplyStackRequestSchema, create(pb.ApplyStackRequestSchema, { stack })).stack,
  );
  refuse(badComposition(spec, details));
  return specOfStack(spec);
}
