import { create, fromBinary, fromJson, toBinary, toJson } from '@bufbuild/protobuf';
import * as protocol from '#protocol';
import { admit } from './admit.js';

const uid = '0f8fad5b-d9cb-469f-a165-70867728950e';
const digest = `sha256:${'a'.repeat(64)}`;
const image = `registry.example/app@${digest}`;
const ref = { atespace: 'shop', name: 'basket' };
const long = (length) => 'a'.repeat(length);
const many = (length, make) => Array.from({ length }, (_, index) => make(index));
const labels = (count) => Object.fromEntries(many(count, (i) => [`k${i}`, 'v']));

const methods = [...protocol.Control.methods, ...protocol.WorkerService.methods];
const schemaOf = (method) => methods.find(({ name }) => name === method).input;
const admitted = (method, json) =>
  toJson(schemaOf(method), admit(schemaOf(method), fromJson(schemaOf(method), json)));

function refusal(method, request) {
  try {
    admit(schemaOf(method), request.$typeName ? request : fromJson(schemaOf(method), request));
  } catch (error) {
    expect(error).toMatchObject({ name: 'TorporError', code: 'INVALID_ARGUMENT' });
    return error.message;
  }
  return 'admitted';
}

const valid = {
  CreateAtespace: { atespace: { metadata: { name: 'shop' } } },
  CreateActor: { actor: { metadata: ref, actor_template: ref } },
  UpdateActor: { actor: { metadata: { ...ref, uid, version: 1 }, actor_template: ref } },
  DeleteActor: { actor: ref },
  ListActors: {},
  CreateTag: { tag: { metadata: ref, scope: 1, source_actor: ref } },
  CreateActorTemplate: {
    actor_template: {
      metadata: ref,
      containers: [
        {
          name: 'app',
          image,
          env: [{ name: 'A' }],
          wakeup_probe: { http_get: { port: 80 } },
          volume_mounts: [{ name: 'state', mount_path: '/state' }],
        },
      ],
      volumes: [
        { name: 'state', durable_dir: {} },
        { name: 'disk', external_volume_template: { capacity: '1Gi', storage_class_name: 'fast.example' } },
        { name: 'tools', image: { reference: image } },
        {
          name: 'info',
          system_info: {
            data_sources: [
              { actor_metadata: { items: [{ field: 1, path: 'name' }] } },
              { trust_bundle: { name: 'egress-mitm.ate.dev', path: 'ca.pem' } },
            ],
          },
        },
      ],
      snapshot_config: { storage_location: 's3://saves/shop/' },
      sandbox_config: { sandbox_class: 1, config_name: 'gvisor-default' },
      resources: { limits: [{ name: 'cpu', quantity: '250m' }] },
    },
  },
  CreateActorEgressPolicy: {
    actor: ref,
    egress_policy: {
      metadata: { atespace: 'shop', name: 'default' },
      rules: [
        { http: { hostnames: ['a.example'] } },
        {
          https: {
            hostnames: ['a.example'],
            effects: {
              replace_headers: [{ header: 'X-Key', credential_uri: 'ate-secret://vault/main/key' }],
            },
          },
        },
        { tls_passthrough: { hostnames: ['a.example'], ports: { all: {} } } },
      ],
    },
  },
  CreateWorker: {
    worker: {
      metadata: { name: 'w1' },
      worker_namespace: 'pool',
      worker_pool: 'a.b',
      worker_pod: 'a.b',
      worker_pod_uid: uid,
      node_name: 'a.b',
      ip: '192.0.2.1',
    },
  },
  MintActorJWT: { actor: ref, actor_uid: uid, audience: ['a'] },
  MintActorCertificate: { actor: ref, actor_uid: uid, certificate_signing_request: 'AA==' },
  MintAteomActorCertificate: { actor: ref, actor_uid: uid, certificate_signing_request: 'AA==' },
  SetWorkerCapacity: { worker: { name: 'w1' }, capacity: { actors: 1 } },
  RequestActorSuspend: { worker: { name: 'w1' }, actor: ref, actor_uid: uid },
};

/** A valid request with the field at one path replaced. Null unsets it. */
function changed(method, path, value) {
  const request = JSON.parse(JSON.stringify(valid[method]));
  const keys = path.match(/\w+/g);
  let parent = request;
  for (const key of keys.slice(0, -1)) {
    parent[key] ??= {};
    parent = parent[key];
  }
  parent[keys.at(-1)] = value;
  return request;
}

const mounts = (...paths) => paths.map((mount_path) => ({ name: 'state', mount_path }));
const limit = (name, quantity) => ({ name, quantity });
const header = (name) => ({ header: name, credential_uri: 'ate-secret://vault/main/key' });
const bundle = (path) => ({ trust_bundle: { name: 'ca', path } });
const bytes = (length) => Buffer.alloc(length).toString('base64');
const template = 'actor_template';
const container = `${template}.containers[0]`;
const sources = `${template}.volumes[3].system_info.data_sources`;
const rule = 'egress_policy.rules';
const credential = `${rule}[1].https.effects.replace_headers`;

// Each row is a field, values that it takes, and values that are refused with a message that names it.
const rules = {
  CreateAtespace: [
    ['atespace', [], [null]],
    ['atespace.metadata', [], [null]],
    [
      'atespace.metadata.name',
      ['a', '0-9', long(63)],
      ['', 'A', '-a', 'a-', 'a.b', 'a_b', 'a\n', 'é', long(64)],
    ],
    ['atespace.metadata.atespace', [], ['shop']],
    ['atespace.metadata.uid', ['ignored on create'], []],
    ['atespace.metadata.version', [-1], []],
  ],
  CreateActor: [
    ['actor.metadata.atespace', [], ['', 'Shop']],
    ['actor.actor_template', [], [null]],
    ['actor.actor_template.atespace', ['other'], ['']],
    ['actor.source_tag', [ref], [{}, { name: 'a' }]],
    ['actor.worker_selector', [], [{}]],
    [
      'actor.worker_selector.match_labels',
      [labels(10), { 'a.example/B_1.x': '' }, { [long(63)]: long(63) }, { [`${long(253)}/a`]: 'A.b' }],
      [
        labels(11),
        { '': 'a' },
        { '/a': 'a' },
        { 'A/a': 'a' },
        { 'a/b/c': 'a' },
        { [long(64)]: 'a' },
        { [`${long(254)}/a`]: 'a' },
        { a: '-a' },
        { a: long(64) },
      ],
    ],
  ],
  UpdateActor: [
    ['actor.metadata.uid', [], ['', uid.toUpperCase(), 'abc']],
    ['actor.metadata.version', [7], [0, -1]],
  ],
  DeleteActor: [
    ['actor', [], [null]],
    ['actor.atespace', [], ['']],
    ['actor.name', [], ['', 'a.*']],
    ['options.version', [0, 3], [-1]],
    ['options.uid', ['', uid], ['abc']],
  ],
  ListActors: [
    ['atespace', ['', 'shop'], ['Shop']],
    ['page_size', [0, 5000], [-1]],
    ['page_token', [long(256)], [long(257)]],
  ],
  CreateTag: [
    ['tag.metadata', [], [null]],
    ['tag.scope', [2], [0, 3]],
    ['tag.source_actor', [], [null]],
    ['tag.source_actor.atespace', [], ['', 'other']],
  ],
  CreateActorTemplate: [
    [
      `${template}.containers`,
      [many(10, (i) => ({ name: `c${i}`, image }))],
      [[], many(11, (i) => ({ name: `c${i}`, image })), many(2, () => ({ name: 'c', image }))],
    ],
    [`${container}.name`, [], ['', 'App']],
    [
      `${container}.image`,
      [`app@${digest}`, `localhost:5000/a/b_c:v1.2@${digest}`, `[::1]:5000/a@${digest}`],
      ['', 'app', 'app:latest', `@${digest}`, 'app@sha256:abc', `a/App@${digest}`, `${long(441)}@${digest}`],
    ],
    ...['command', 'args'].map((field) => [
      `${container}.${field}`,
      [many(64, String), ['', long(4096), '😀'.repeat(4096)]],
      [many(65, String), [long(4097)], ['a\0']],
    ]),
    [
      `${container}.env`,
      [many(32, (i) => ({ name: `E${i}` }))],
      [many(33, (i) => ({ name: `E${i}` })), [{ name: 'A' }, { name: 'A' }]],
    ],
    [`${container}.env[0].name`, ['my var.1', long(256)], ['', 'A=B', 'é', 'A\n', long(257)]],
    [`${container}.env[0].value`, ['a\nb', long(32768)], [long(32769), 'a\0']],
    [`${container}.wakeup_probe.http_get`, [], [null]],
    [`${container}.wakeup_probe.timeout_seconds`, [1, 3600], [-1, 3601]],
    [`${container}.wakeup_probe.http_get.port`, [1, 65535], [0, -1, 65536]],
    [
      `${container}.wakeup_probe.http_get.path`,
      ["/a/%20:@!$&'()*+,;=-._~", `/${long(1023)}`],
      ['up', '/a b', '/a?b', '/a#b', '/%2', '/a\r\n', `/${long(1024)}`],
    ],
    [
      `${container}.security_context.capabilities.add`,
      [['NET_ADMIN']],
      [['ALL'], ['CAP_KILL'], ['kill'], ['KILL', 'KILL'], many(65, (i) => `C${i}`)],
    ],
    [
      `${container}.security_context.capabilities.drop`,
      [['ALL']],
      [['CAP_KILL'], [''], ['KILL', 'KILL'], many(65, (i) => `C${i}`)],
    ],
    [
      `${container}.volume_mounts`,
      [mounts('/a', '/ab', '/b/a'), mounts(...many(32, (i) => `/m${i}`))],
      [mounts('/a', '/a'), mounts('/a', '/a/b'), mounts('/a/b', '/a'), mounts(...many(33, (i) => `/m${i}`))],
    ],
    [`${container}.volume_mounts[0].name`, [], ['', 'undeclared']],
    [
      `${container}.volume_mounts[0].mount_path`,
      ['/a b/.c/é', `/${long(4095)}`],
      ['', 'a', '/', '/a/', '//a', '/a/./b', '/a/..', '/a:b', '/a\tb', `/${long(4096)}`],
    ],
    [`${container}.resources.limits`, [[limit('memory', '2000')]], [[limit('cpu', '0')]]],
    [
      `${template}.resources.limits`,
      [[limit('cpu', '1'), limit('memory', '1Gi')]],
      [[limit('cpu', '1'), limit('cpu', '2')], [limit('memory', '0Gi')]],
    ],
    [`${template}.resources.limits[0].name`, [], ['', 'gpu']],
    [
      `${template}.resources.limits[0].quantity`,
      ['999', '.5', '1e2', '0.0001'],
      ['', '0', '-1', '1000', '1k', '1 core', `0.${'1'.repeat(31)}`],
    ],
    [
      `${template}.volumes`,
      [],
      [
        many(2, () => ({ name: 'state', durable_dir: {} })),
        many(33, (i) => ({ name: `v${i}`, durable_dir: {} })),
      ],
    ],
    [
      `${template}.volumes[0]`,
      [],
      [{ name: 'state' }, { name: 'state', durable_dir: {}, image: { reference: image } }],
    ],
    [`${template}.volumes[1].name`, [], ['', 'Disk']],
    [`${template}.volumes[1].external_volume_template.capacity`, [], ['', '1GB']],
    [
      `${template}.volumes[1].external_volume_template.storage_class_name`,
      [long(253)],
      ['', 'a..b', long(254)],
    ],
    [`${template}.volumes[2].image.reference`, [], ['', 'app:latest']],
    [
      sources,
      [[], many(8, (i) => bundle(`f${i}`))],
      [
        many(9, (i) => bundle(`f${i}`)),
        [{}],
        [{ ...bundle('a'), actor_metadata: { items: [{ field: 1, path: 'b' }] } }],
        many(2, (i) => ({ actor_metadata: { items: [{ field: 1, path: `f${i}` }] } })),
      ],
    ],
    [`${sources}[0].actor_metadata.items`, [], [[], many(2, (i) => ({ field: 1, path: `f${i}` }))]],
    [`${sources}[0].actor_metadata.items[0].field`, [3], [0, 4]],
    [
      `${sources}[0].actor_metadata.items[0].path`,
      [long(255), many(16, String).join('/')],
      ['', '/a', 'a/', './a', 'a/../b', 'a\0', long(256), many(17, String).join('/')],
    ],
    [`${sources}[1].trust_bundle.name`, [], ['', long(254)]],
    [`${sources}[1].trust_bundle.path`, [], ['', '..', 'name', 'name/ca.pem']],
    [
      `${template}.snapshot_config`,
      [{ on_pause: 2, on_commit: 2, storage_location: 'gs://b' }],
      [null, { on_pause: 2, storage_location: 'gs://b' }],
    ],
    [`${template}.snapshot_config.on_pause`, [], [3]],
    [`${template}.snapshot_config.on_commit`, [2], [3]],
    [`${template}.snapshot_config.on_resume.from_data`, [2], [3]],
    [
      `${template}.snapshot_config.storage_location`,
      ['any+scheme://host:9000/a/b'],
      ['', 'saves', 'file:///saves', 's3://me@b', 's3://b/a?x', 's3://b#x', `s3://${long(1020)}`],
    ],
    [`${template}.sandbox_config`, [], [null]],
    [`${template}.sandbox_config.sandbox_class`, [2], [0, 3]],
    [`${template}.sandbox_config.config_name`, [], ['', 'A']],
  ],
  CreateActorEgressPolicy: [
    ['actor', [], [null]],
    ['egress_policy', [], [null]],
    ['egress_policy.metadata', [], [null]],
    ['egress_policy.metadata.name', [], ['other']],
    ['egress_policy.metadata.atespace', [], ['other']],
    [
      rule,
      [[], many(256, (i) => ({ http: { hostnames: [`h${i}`] } }))],
      [many(257, (i) => ({ http: { hostnames: [`h${i}`] } }))],
    ],
    [`${rule}[0]`, [], [{}, { http: { hostnames: ['b'] }, https: { hostnames: ['b'] } }]],
    [
      `${rule}[0].http.hostnames`,
      [['*', '*.example', 'xn--bcher-kva.example', 'localhost', '1.example'], many(256, (i) => `h${i}`)],
      [
        [],
        ['b', 'b'],
        many(257, (i) => `h${i}`),
        ...[
          '',
          'A.example',
          'a.example.',
          'a*.example',
          '*.*.example',
          '*.',
          '192.0.2.1',
          '::1',
          'a:80',
          'http://a',
          'bücher.example',
          long(64),
        ].map((name) => [name]),
      ],
    ],
    [
      `${rule}[0].http.ports`,
      [{ numbers: many(16, (i) => i + 1) }],
      [
        {},
        { all: {}, numbers: [1] },
        { numbers: [0] },
        { numbers: [65536] },
        { numbers: [1, 1] },
        { numbers: many(17, (i) => i + 1) },
      ],
    ],
    [`${rule}[2].tls_passthrough.ports`, [], [null]],
    [
      credential,
      [many(16, (i) => header(`h${i}`))],
      [[], [header('a'), header('A')], many(17, (i) => header(`h${i}`))],
    ],
    [`${credential}[0].header`, ["!#$%&'*+-.^_`|~"], ['', 'a b', 'a:']],
    [`${credential}[0].prefix`, ['Bearer\t '], ['a\r\n', '\x7f']],
    [
      `${credential}[0].credential_uri`,
      ['ate-secret://a.b/c/d/e'],
      [
        '',
        'https://a/b/c',
        ...['a/b', 'a/b/c/', 'a//b/c', 'A/b/c', 'a:1/b/c', 'u@a/b/c', 'a/b/c?x', 'a/b/c#x', 'a/b/%41'].map(
          (rest) => `ate-secret://${rest}`,
        ),
      ],
    ],
  ],
  CreateWorker: [
    ['worker.metadata.atespace', [], ['shop']],
    ['worker.worker_namespace', [], ['', 'a.b']],
    ...['worker_pool', 'worker_pod', 'node_name'].map((field) => [`worker.${field}`, [], ['', 'A']]),
    ['worker.worker_pod_uid', [], ['', 'abc']],
    ['worker.ip', ['2001:db8::1'], ['', 'host', '192.0.2']],
    ['worker.sandbox_class', [long(63)], [long(64), 'a\0']],
    ['worker.labels', [labels(64)], [labels(65), { 'a b': '' }, { a: 'b c' }]],
  ],
  MintActorJWT: [
    ['actor_uid', [], ['', 'abc']],
    ['audience', [many(16, String), [long(512)]], [[], [''], ['a', 'a'], many(17, String), [long(513)]]],
    ['expiration_seconds', [0, 300, 3600], [299, 3601]],
  ],
  ...Object.fromEntries(
    ['MintActorCertificate', 'MintAteomActorCertificate'].map((method) => [
      method,
      [
        ['actor_uid', [], ['', 'abc']],
        ['certificate_signing_request', [bytes(16384)], ['', bytes(16385)]],
      ],
    ]),
  ),
  SetWorkerCapacity: [
    ['worker.atespace', [], ['shop']],
    ['capacity', [{}], [null]],
    ['capacity.actors', [], [-1]],
  ],
  RequestActorSuspend: [['actor_uid', [], ['']]],
};

describe.each(Object.entries(rules))('%s', (method, rows) => {
  it.each(rows)('%s', (path, good, bad) => {
    expect(refusal(method, valid[method])).toBe('admitted');
    for (const value of good) expect(refusal(method, changed(method, path, value))).toBe('admitted');
    for (const value of bad) {
      expect([value, refusal(method, changed(method, path, value))]).toEqual([
        value,
        expect.stringContaining(path),
      ]);
    }
  });
});

it('refuses an empty request to every method but the plain lists', () => {
  const accepted = methods.map(({ name }) => name).filter((name) => refusal(name, {}) === 'admitted');
  expect(accepted).toEqual(['ListAtespaces', 'ListActorTemplates', 'ListActors', 'ListTags', 'ListWorkers']);
});

it('fills the defaults of a template', () => {
  expect(admitted('CreateActorTemplate', valid.CreateActorTemplate).actorTemplate).toMatchObject({
    containers: [{ wakeupProbe: { httpGet: { path: '/', port: 80 }, timeoutSeconds: 30 } }],
    snapshotConfig: {
      onPause: 'SNAPSHOT_CONTENT_SCOPE_FULL',
      onCommit: 'SNAPSHOT_CONTENT_SCOPE_FULL',
      onResume: { fromData: 'RESUME_SOURCE_COLD_BOOT' },
    },
  });
});

it('fills default ports before it looks for conflicting rules', () => {
  const method = 'CreateActorEgressPolicy';
  expect(admitted(method, valid[method]).egressPolicy.rules).toMatchObject([
    { http: { ports: { numbers: [80] } } },
    { https: { ports: { numbers: [443] } } },
    {},
  ]);
  expect(refusal(method, changed(method, `${rule}[0].http.ports`, { numbers: [443] }))).toBe(
    `${rule}[1].https.hostnames[0]: conflicts with rules[0], which has this pattern on port 443 too`,
  );
  expect(refusal(method, changed(method, `${rule}[0].http.ports`, { all: {} }))).toMatch(/on all ports too$/);
});

it('drops what the server owns, and leaves the request that it was given alone', () => {
  const time = '2026-01-01T00:00:00Z';
  const metadata = { ...ref, uid, version: '4', createTime: time, updateTime: time };
  const json = { actor: { metadata, actorTemplate: ref, status: { state: 'ACTOR_STATE_RUNNING' } } };
  expect(admitted('CreateActor', json)).toEqual({ actor: { metadata: ref, actorTemplate: ref } });
  expect(admitted('UpdateActor', json)).toEqual({
    actor: { metadata: { ...ref, uid, version: '4' }, actorTemplate: ref },
  });

  const request = fromJson(protocol.CreateActorRequestSchema, json);
  admit(protocol.CreateActorRequestSchema, request);
  expect(toJson(protocol.CreateActorRequestSchema, request)).toEqual(json);
});

it('refuses an unknown field number at any depth, even in what it would drop', () => {
  const withField99 = (schema, known) =>
    fromBinary(schema, new Uint8Array([...toBinary(schema, known), 0x98, 0x06, 1]));
  const schema = protocol.CreateActorTemplateRequestSchema;
  const request = fromJson(schema, valid.CreateActorTemplate);
  const { containers } = request.actorTemplate;
  containers[0] = withField99(protocol.ContainerSchema, containers[0]);
  const status = protocol.ActorTemplateStatusSchema;
  request.actorTemplate.status = withField99(status, create(status));
  expect(refusal('CreateActorTemplate', withField99(schema, request)).split('; ')).toEqual([
    'unknown field number 99 in ateapi.CreateActorTemplateRequest',
    `${container}: unknown field number 99 in ateapi.Container`,
    `${template}.status: unknown field number 99 in ateapi.ActorTemplateStatus`,
  ]);
});

it('lists every violation, each with its path and cause', () => {
  expect(
    refusal('UpdateActor', { actor: { metadata: { name: 'Basket', uid } } })
      .split('; ')
      .sort(),
  ).toEqual([
    'actor.actor_template: value is required',
    'actor.metadata.atespace: value is required',
    'actor.metadata.name: must be 1 to 63 lowercase letters, digits or hyphens, with no hyphen at either end',
    'actor.metadata.version: is required on update: send the value that you last read',
  ]);
});

it('keeps the message short and printable whatever the request holds', () => {
  const hostile = Object.fromEntries(many(60, (i) => [`\x1b[2J${'é'.repeat(1000)}${i}`, '']));
  const message = refusal('CreateWorker', changed('CreateWorker', 'worker.labels', hostile));
  expect(message).toMatch(/^[ -~]{100,6000}; and more$/);
});

it('never repeats the value of an environment variable', () => {
  const request = changed('CreateActorTemplate', `${container}.env[0].value`, 'hunter2\0');
  expect(refusal('CreateActorTemplate', request)).toBe(
    `${container}.env[0].value: must not contain a NUL character`,
  );
});

it('refuses a resource over 256 KiB', () => {
  const withEnv = (count) =>
    changed(
      'CreateActorTemplate',
      `${container}.env`,
      many(count, (i) => ({ name: `E${i}`, value: long(32_000) })),
    );
  expect(refusal('CreateActorTemplate', withEnv(8))).toBe('admitted');
  expect(refusal('CreateActorTemplate', withEnv(9))).toMatch(
    /^actor_template: is 28\d KiB .* at most 256 KiB$/,
  );
});

it('names the limit when a request is too large to validate', () => {
  const withContainers = (containers) =>
    refusal('CreateActorTemplate', changed('CreateActorTemplate', `${template}.containers`, containers));
  expect(withContainers(many(1000, (i) => ({ name: `c${i}`, image })))).toMatch(/no more than 10 item/);
  expect(withContainers(many(60_000, () => ({})))).toMatch(
    /containers: has 60000 entries, .* more than 1000$/,
  );
  expect(withContainers(many(200, () => ({ args: many(1000, () => '') })))).toMatch(/at most 100000 values/);
});
