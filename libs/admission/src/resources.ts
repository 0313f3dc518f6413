import { toJsonString } from '@bufbuild/protobuf';
import type { ReflectMessage } from '@bufbuild/protobuf/reflect';
import { messageOf } from '#errors';
import { type ResourceMetadata, ResourceMetadataSchema } from '#protocol';
import { isValueSet } from './value-rules.js';
import type { Violation } from './violations.js';

const maxResourceKiB = 256;

type Resource = { path: string; body: ReflectMessage; metadata?: ResourceMetadata };

/** The fields of a request that carry a whole resource, which is any message that has ResourceMetadata. */
function resourcesIn(request: ReflectMessage): Resource[] {
  return request.fields.flatMap((field) => {
    if (field.fieldKind !== 'message' || !request.isSet(field)) return [];
    if (field.message.field.metadata?.message !== ResourceMetadataSchema) return [];
    const body = request.get(field);
    return [{ path: field.name, body, metadata: (body.message as { metadata?: ResourceMetadata }).metadata }];
  });
}

export function dropServerOwned(request: ReflectMessage): void {
  for (const { body, metadata } of resourcesIn(request)) {
    if (body.desc.field.status) body.clear(body.desc.field.status);
    if (!metadata) continue;
    delete metadata.createTime;
    delete metadata.updateTime;
    if (request.desc.name.startsWith('Create')) Object.assign(metadata, { uid: '', version: 0n });
  }
}

export function* missingGuards(request: ReflectMessage): Generator<Violation> {
  if (!request.desc.name.startsWith('Update')) return;
  const cause = 'is required on update: send the value that you last read';
  for (const { path, metadata } of resourcesIn(request)) {
    if (metadata?.uid === '') yield { path: `${path}.metadata.uid`, cause };
    if (metadata?.version === 0n) yield { path: `${path}.metadata.version`, cause };
  }
}

/** Resources are stored as JSON, so that is the form that must exist and fit. */
export function* unstorable(request: ReflectMessage): Generator<Violation> {
  for (const { path, body } of resourcesIn(request)) {
    // Its values go to the vault, and have a limit of their own.
    if (isValueSet(body.message)) continue;
    try {
      const kiB = Math.ceil(Buffer.byteLength(toJsonString(body.desc, body.message)) / 1024);
      if (kiB > maxResourceKiB) {
        yield { path, cause: `is ${kiB} KiB as JSON, and a resource is at most ${maxResourceKiB} KiB` };
      }
    } catch (error) {
      yield { path, cause: messageOf(error) };
    }
  }
}
