import { join } from 'node:path';
import { type DescEnum, type DescField, type DescMessage, ScalarType } from '@bufbuild/protobuf';
import { allKinds } from '#domain';
import { subjectOf } from '#event-store';
import { CommitSchema, WebhookPayloadSchema } from '#protocol';
import { views } from '#public-events';
import { packageRoot } from '#toolchain';

export const recordedContractFile = join(packageRoot(), 'libs/public-events/recorded-contract.txt');

function typeOf(field: DescField) {
  const type = field.message?.typeName ?? field.enum?.typeName ?? ScalarType[field.scalar ?? 0].toLowerCase();
  return { map: `map of ${type}`, list: `list of ${type}` }[field.fieldKind as string] ?? type;
}

/** All that a subscriber may rely on, one fact a line, as it shows in subjects and in JSON. */
export function contractLines() {
  const lines = new Set<string>();
  const seen = new Set<DescMessage | DescEnum>();

  function describe(type: DescMessage | DescEnum | undefined) {
    if (!type || seen.has(type) || type.typeName.startsWith('google.')) return;
    seen.add(type);
    if (type.kind === 'enum') for (const { name } of type.values) lines.add(`value ${type.typeName} ${name}`);
    else
      for (const field of type.fields) {
        if (type === CommitSchema && ['state', 'released'].includes(field.name)) continue;
        lines.add(`field ${type.typeName} ${field.jsonName}: ${typeOf(field)}`);
        describe(field.message ?? field.enum);
      }
  }

  for (const kind of allKinds) {
    const atespace = kind.owner === 'atespace' ? 'atespace' : '';
    lines.add(`subject ${subjectOf(kind, { atespace, name: 'name' })}`);
    for (const event of kind.eventSchemas) {
      lines.add(`event ${kind.name} ${event.typeName}`);
      describe(event);
    }
  }
  for (const [kind, { schema }] of views) {
    lines.add(`resource ${kind} ${schema.typeName}`);
    describe(schema);
  }
  for (const schema of [CommitSchema, WebhookPayloadSchema]) describe(schema);
  return [...lines].sort();
}
