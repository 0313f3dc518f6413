import { type DescMessage, type JsonObject, type MessageShape, toJson } from '@bufbuild/protobuf';
import { documentKindOf, type Kind, type Resource } from '../kinds/kind.js';
import { type Columns, formatTable } from './table.js';
import { escapeControls, remark } from './terminal.js';
import { ageOf } from './units.js';

/** The resource as `apply -f` and `create -f` read it. */
export const documentOf = (kind: Pick<Kind, 'documentKind' | 'schema'>, resource: Resource): JsonObject => ({
  kind: documentKindOf(kind),
  ...(toJson(kind.schema, resource) as JsonObject),
});

export async function printDocument(document: JsonObject, format: 'json' | 'yaml'): Promise<void> {
  if (format === 'json') {
    process.stdout.write(`${escapeControls(JSON.stringify(document, null, 2))}\n`);
    return;
  }
  const { Document, visit } = await import('yaml');
  // Many tools still read YAML 1.1, in which an unquoted "no" or "12:30" is not text.
  const yaml = new Document(document, { compat: 'yaml-1.1' });
  visit(yaml, {
    Scalar(_key, scalar) {
      const { value } = scalar;
      if (typeof value === 'string' && escapeControls(value) !== value) scalar.type = 'QUOTE_DOUBLE';
    },
  });
  process.stdout.write(escapeControls(yaml.toString({ lineWidth: 0, blockQuote: false })));
}

/** `alwaysEmitImplicit` keeps zeros and empty lists, for a report whose reader looks for them. */
export const printMessage = <Schema extends DescMessage>(
  schema: Schema,
  message: MessageShape<Schema>,
  format: 'json' | 'yaml',
  { alwaysEmitImplicit = false } = {},
): Promise<void> => printDocument(toJson(schema, message, { alwaysEmitImplicit }) as JsonObject, format);

export function printTable<R extends Resource>(kind: Kind<R>, resources: R[], columns: Columns<R>): void {
  const identified: Columns<R> = {
    ...(kind.scoped && { ATESPACE: ({ metadata }) => metadata?.atespace }),
    NAME: ({ metadata }) => metadata?.name,
    ...columns,
    ...(kind.list && { AGE: ({ metadata }) => ageOf(metadata?.createTime) }),
  };
  process.stdout.write(formatTable(identified, resources));
  for (const resource of resources) {
    const trouble = kind.trouble?.(resource);
    if (trouble) remark(`${resource.metadata?.name}: ${trouble}`);
  }
}
