// The plugin with which `buf generate` writes proto/openapi.json.
import { readFileSync } from 'node:fs';
import { createEcmaScriptPlugin, runNodeJs } from '@bufbuild/protoplugin';
import { commentOf, referenceTo, schemasOf } from './schemas.mjs';

const { version, license } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
const publicPackages = ['ateapi', 'torpor.v1'];
const text = { type: 'string' };
const failure = { $ref: '#/components/responses/Failure' };

const overview =
  "Each method is a POST of the Connect protocol, with messages in protobuf's JSON form: a field with its zero " +
  'value is left out, a 64-bit number is a string, and an enum is its name. A request with an unknown field is ' +
  'refused, and answers may gain fields and enum values. The files under proto/ hold every rule that a request must meet.';

const framing =
  'The bodies are streams of frames: a byte of flags, a length of four bytes (big-endian), and a message of that ' +
  'length, in JSON, which `x-message` describes. The last frame of the answer has the flag 2, and holds `error` if the call failed.';

function operationOf(method) {
  const isUnary = method.methodKind === 'unary';
  const contentOf = (message) =>
    isUnary
      ? { 'application/json': { schema: referenceTo(message) } }
      : {
          'application/connect+json': {
            schema: { ...text, format: 'binary' },
            'x-message': referenceTo(message),
          },
        };
  return {
    operationId: `${method.parent.name}_${method.name}`,
    tags: [method.parent.name],
    summary: method.name,
    description: [commentOf(method), !isUnary && framing].filter(Boolean).join('\n\n') || undefined,
    requestBody: { required: true, content: contentOf(method.input) },
    responses: {
      200: { description: isUnary ? 'Success.' : 'The stream.', content: contentOf(method.output) },
      default: failure,
    },
  };
}

const inQuery = (name, schema = text) => ({ name, in: 'query', schema });

const eventSource = {
  operationId: 'WatchService_Events',
  tags: ['WatchService'],
  summary: 'Watch, as server-sent events',
  parameters: [
    inQuery('atespace'),
    inQuery('name'),
    inQuery('kind', { type: 'array', items: text }),
    inQuery('type', { type: 'array', items: text }),
    inQuery('state', { type: 'boolean' }),
    inQuery('cursor'),
    { name: 'last-event-id', in: 'header', description: 'Overrides `cursor`.', schema: text },
  ],
  responses: {
    200: {
      description:
        'The events `state` and `change` hold a torpor.v1.ResourceChange, `synced` a cursor, and `failure` an Error.',
      content: { 'text/event-stream': { schema: text } },
    },
    default: failure,
  },
};

const failureResponse = {
  description: 'The call failed.',
  headers: {
    'torpor-reason': { description: 'A stable name for the cause, such as ACTOR_CRASHED.', schema: text },
    'retry-after': { description: 'Seconds to wait, after too many calls.', schema: { type: 'integer' } },
  },
  content: { 'application/json': { schema: referenceTo({ typeName: 'Error' }) } },
};

const errorSchema = {
  type: 'object',
  required: ['code'],
  properties: {
    code: { ...text, description: 'The gRPC status in lower case, such as not_found.' },
    message: { ...text, description: 'The cause and the way out, for people.' },
    reason: { ...text, description: 'From GET /events alone: the same as the header torpor-reason.' },
  },
};

function documentOf(files) {
  const services = files.flatMap((file) => file.services);
  // HTTP/1.1 cannot stream both ways at once.
  const methods = services
    .flatMap((service) => service.methods)
    .filter(({ methodKind }) => methodKind !== 'bidi_streaming');
  const paths = methods.map((method) => [
    `/${method.parent.typeName}/${method.name}`,
    { post: operationOf(method) },
  ]);
  const extensions = files.flatMap((file) => file.extensions);
  return {
    openapi: '3.1.0',
    info: {
      title: 'Torpor',
      version,
      description: overview,
      license: { name: license, identifier: license },
    },
    servers: [{ url: '/', description: "The gateway's HTTP port: http://127.0.0.1:7401 under `torpor up`." }],
    security: [{ token: [] }],
    tags: services.map((service) => ({ name: service.name, description: commentOf(service) })),
    paths: { ...Object.fromEntries(paths), '/events': { get: eventSource } },
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
      responses: { Failure: failureResponse },
      schemas: { Error: errorSchema, ...schemasOf(methods, extensions) },
    },
  };
}

function generateTs(schema) {
  const files = schema.files.filter(({ proto }) => publicPackages.includes(proto.package));
  // buf calls the plugin once for each of its inputs.
  if (files.length > 0) schema.generateFile('openapi.json').print(JSON.stringify(documentOf(files), null, 2));
}

runNodeJs(createEcmaScriptPlugin({ name: 'torpor-openapi', version, generateTs }));
