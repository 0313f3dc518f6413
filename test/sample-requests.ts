import { create, type DescField, type DescMessage, type DescMethod, ScalarType } from '@bufbuild/protobuf';
import { admit, InvalidRequest } from '#admission';
import type { Installation } from '#test-harness';
import { streamsRequests } from '../apps/api-gateway/src/transport/api-call.js';

const uid = '00000000-0000-4000-8000-000000000000';
const digest = `sha256:${'0'.repeat(64)}`;

type Place = { atespace: string; name: string };

/** Only what the descriptors cannot tell, by the name of a field or message. */
function hintsFor(site: Installation, { atespace, name }: Place): Record<string, unknown> {
  return {
    atespace,
    uid,
    actor_uid: uid,
    upload_id: uid,
    digest,
    digests: [digest],
    reference: `${site.image.split('@')[0]}@${digest}`,
    ActorTemplate: { ...site.templateSpec(name), metadata: { atespace, name } },
    Worker: {
      metadata: { name, uid, version: 1n },
      ...{
        workerNamespace: 'a',
        workerPool: 'a',
        workerPod: 'a',
        workerPodUid: uid,
        ip: '127.0.0.1',
        nodeName: 'a',
      },
    },
    Timer: { metadata: { atespace, name }, actor: name, cron: '@yearly' },
    Stack: { metadata: { atespace, name }, roles: [{ name, template: name }] },
    Blueprint: { metadata: { name, uid, version: 1n }, url: 'http://localhost:1/' },
    Webhook: { metadata: { atespace, name, uid, version: 1n }, url: 'http://localhost:1/', disabled: true },
    EgressPolicy: { metadata: { atespace, name: 'default', uid, version: 1n } },
    Secret: { metadata: { atespace, name, uid, version: 1n }, stringData: { key: name } },
    ConfigMap: { metadata: { atespace, name, uid, version: 1n }, data: { key: name } },
  };
}

/** Fields that are filled in even where they are optional, since they say whose things a request is about. */
const aiming = /^(atespace|user)$/;

function scalarFor(field: DescField, name: string) {
  if (field.enum) return field.enum.values[1]?.number;
  if (field.scalar === ScalarType.STRING) return name;
  if (field.scalar === ScalarType.BYTES) return Uint8Array.of(1);
  if (field.scalar === ScalarType.BOOL) return true;
  return field.scalar === ScalarType.INT64 || field.scalar === ScalarType.UINT64 ? 1n : 1;
}

/**
 * A valid request about something in an atespace, or about a global thing. It starts empty, and each field
 * that validation complains of is filled in.
 */
export function sampleRequest(method: DescMethod, site: Installation, place: Place) {
  const hints = hintsFor(site, place);

  function valueFor(field: DescField): unknown {
    if (field.message?.name === 'ObjectRef' || field.message?.name === 'ResourceMetadata')
      return create(field.message, {
        ...place,
        name: field.name === 'atespace' ? place.atespace : place.name,
      });
    if (field.fieldKind !== 'message' && field.name in hints) return hints[field.name];
    const one = field.message
      ? create(field.message, hints[field.message.name] as never)
      : scalarFor(field, place.name);
    if (field.fieldKind === 'map') return { key: one };
    return field.fieldKind === 'list' ? [one] : one;
  }

  function repair(schema: DescMessage, message: never, [step = '', ...rest]: string[], cause: string) {
    const field = schema.fields.find(({ name }) => name === step.replace(/\[.*/, ''));
    const oneof = schema.oneofs.find(({ name }) => name === step);
    const holder: Record<string, unknown> = message;
    if (oneof)
      holder[oneof.localName] = {
        case: oneof.fields[0]?.localName,
        value: valueFor(oneof.fields[0] as DescField),
      };
    else if (!field) return;
    else if (rest.length > 0)
      repair(field.message as DescMessage, [holder[field.localName]].flat()[0] as never, rest, cause);
    else if (!cause.startsWith('must be empty')) holder[field.localName] = valueFor(field);
    else {
      // A quota is named after its atespace.
      if (method.parent.name === 'QuotaService') holder.name = place.atespace;
      holder[field.localName] = '';
    }
  }

  const request = create(method.input);
  // Only the first message of a stream names its actor, so no rule requires that.
  const isAimed = (name: string) => aiming.test(name) || (name === 'actor' && streamsRequests(method));
  for (const field of method.input.fields.filter(({ name }) => isAimed(name)))
    Object.assign(request, { [field.localName]: valueFor(field) });
  for (let round = 0; ; round++) {
    try {
      admit(method.input, request);
      return request;
    } catch (error) {
      if (!(error instanceof InvalidRequest) || round === 8)
        throw new Error(`Give sample-requests.ts a hint for ${method.name}: ${error}`);
      for (const { path, cause } of error.violations)
        repair(method.input, request as never, path.split('.'), cause);
    }
  }
}
