import { create, equals } from '@bufbuild/protobuf';
import type { Timestamp } from '@bufbuild/protobuf/wkt';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import { checkGuards, checkNameIsFree, describe, preconditionFailed } from '../failures.js';
import { formatRef, identityOf, present, type Ref } from '../kind.js';
import { secretIdsOf } from '../signing-secrets.js';
import { type BlueprintEvent, blueprintKind } from './blueprint-kind.js';
import { isTooDeep, nestingRule } from './nesting.js';

const mostBlueprints = 256;

const invalid = (field: string, cause: string): TorporError =>
  new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'INVALID_REQUEST',
    message: `blueprint.${field}: ${cause}`,
  });

/** The refusal does not repeat the URL, which may hold a token. */
function checkSpec({ url, config }: pb.Blueprint): void {
  const parsed = /^https?:\/\/\S+$/i.test(url) && URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed || parsed.username || parsed.password)
    throw invalid(
      'url',
      'must begin with http:// or https://, name a host, and have no spaces, user or password',
    );
  if (isTooDeep(config)) throw invalid('config', nestingRule);
}

export function register(
  current: pb.BlueprintRecord | undefined,
  { blueprint, valueId, others }: { blueprint: pb.Blueprint; valueId: string; others: number },
): BlueprintEvent[] {
  checkNameIsFree(blueprintKind, current);
  checkSpec(blueprint);
  if (others < mostBlueprints) return [create(pb.BlueprintCreatedSchema, { blueprint, valueId })];
  const message = `There are ${mostBlueprints} blueprints, which is the limit. Delete one first.`;
  throw new TorporError({ code: 'RESOURCE_EXHAUSTED', reason: 'TOO_MANY_BLUEPRINTS', message });
}

export function update(
  record: pb.BlueprintRecord,
  { metadata, ...blueprint }: pb.Blueprint,
): BlueprintEvent[] {
  checkGuards(blueprintKind, record, metadata);
  checkSpec(blueprint);
  const isSame = equals(pb.BlueprintSchema, present(record.spec), blueprint);
  return isSame ? [] : [create(pb.BlueprintUpdatedSchema, { blueprint })];
}

export const refresh = (): BlueprintEvent[] => [create(pb.BlueprintRefreshedSchema)];

export function rotateSecret(
  record: pb.BlueprintRecord,
  valueId: string,
  overlapEndTime?: Timestamp,
): BlueprintEvent[] {
  const releasedValueIds = secretIdsOf(record).slice(overlapEndTime ? 1 : 0);
  return [create(pb.BlueprintSecretRotatedSchema, { valueId, overlapEndTime, releasedValueIds })];
}

export function remove(record: pb.BlueprintRecord, stacks: Ref[]): BlueprintEvent[] {
  if (stacks.length === 0) return [create(pb.BlueprintDeletedSchema)];
  throw preconditionFailed(
    'BLUEPRINT_IN_USE',
    `Cannot delete the ${describe(blueprintKind, identityOf(record))}: stacks name it (${stacks.map(formatRef).join(', ')}). Delete those first.`,
  );
}

/** One that is not for the atespace is refused as if there were none. */
export function offeredTo(
  { atespace }: Ref,
  name: string,
  record: pb.BlueprintRecord | undefined,
): pb.BlueprintRecord {
  const atespaces = record?.spec?.atespaces;
  if (record && (atespaces?.length === 0 || atespaces?.includes(atespace))) return record;
  throw preconditionFailed(
    'BLUEPRINT_MISSING',
    `stack.blueprint: there is no blueprint "${name}" for the atespace "${atespace}". Have an administrator register it.`,
  );
}
