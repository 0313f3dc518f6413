import { type DescMethod, isMessage, type Message } from '@bufbuild/protobuf';
import { isResource } from '#access';
import { formatRef, type Ref } from '#domain';
import { FileService, ObjectRefSchema, type ResourceMetadata, ResourceMetadataSchema } from '#protocol';

/** Any other method counts as a change, so a new one is recorded unless its name says that it only reads. */
const readingActions = [
  'get',
  'list',
  'search',
  'describe',
  'read',
  'verify',
  'resolve',
  'check',
  'watch',
  'who',
];

/** The fields that name or choose something. No other part of a request is ever recorded. */
const namingFields = ['name', 'user', 'reference', 'uploadId', 'consumer', 'projection'];
const choosingFields = [
  'container',
  'path',
  'id',
  'signal',
  'policy',
  'atespace',
  'digest',
  'sequence',
  'version',
  'point',
  'anyState',
  'dryRun',
];

type Found<Value> = [field: string, value: Value];

/** The first word of its name, as in `suspend`. */
export const actionOf = ({ name }: DescMethod): string =>
  name.startsWith('RollBack') ? 'rollback' : name.replace(/(?<=.)[A-Z].*/, '').toLowerCase();

/** By its name alone, for a call that has not come as far as its rule. */
export function resourceOf({ name }: DescMethod): string {
  const words = name.split(/(?=[A-Z][a-z])/).map((word) => word.toLowerCase());
  const endings = words.map((_, start) => words.slice(start).join('-'));
  return [...endings, ...words].find(isResource) ?? 'api';
}

/** Reading a file is recorded all the same, as it may hold a secret. */
export const onlyReads = (method: DescMethod): boolean =>
  readingActions.includes(actionOf(method)) && method !== FileService.method.readFile;

const isRef = (value: unknown): value is Message & Ref =>
  isMessage(value, ObjectRefSchema) || isMessage(value, ResourceMetadataSchema);

/** Those of a message and of the messages directly in it. Maps and lists, where values lie, are not opened. */
const fieldsOf = (message: Message): Found<unknown>[] =>
  Object.entries(message).flatMap(([field, value]): Found<unknown>[] =>
    isMessage(value) && !isRef(value) ? Object.entries(value) : [[field, value]],
  );

/** What a request acts on, and the other things that it names. It need not be valid. */
export function namesIn(request: Message): { target?: Ref; details: Record<string, string> } {
  const fields = fieldsOf(request);
  const refs = fields.filter((found): found is Found<Ref> => isRef(found[1]));
  const scalars = fields
    .filter(([field, value]) => [...namingFields, ...choosingFields].includes(field) && value)
    .flatMap(([field, value]): Found<string>[] =>
      typeof value === 'object' ? [] : [[field, String(value)]],
    );
  const named = refs.length > 0 ? undefined : scalars.find(([field]) => namingFields.includes(field));
  const others = refs.slice(1).map(([field, ref]) => [field, formatRef(ref)]);
  const atespace = Object.entries(request).find(([field]) => field === 'atespace')?.[1];
  return {
    target:
      refs[0]?.[1] ?? (named && { atespace: typeof atespace === 'string' ? atespace : '', name: named[1] }),
    details: Object.fromEntries([...others, ...scalars.filter((found) => found !== named)]),
  };
}

/** The resource that a response gives back, if it gives one. An image has only its reference. */
export function resultOf(response: Message): Partial<ResourceMetadata> | undefined {
  for (const [field, value] of fieldsOf(response)) {
    if (isMessage(value, ResourceMetadataSchema)) return value;
    if (field === 'reference' && typeof value === 'string') return { name: value };
  }
  return undefined;
}
