import { toJson } from '@bufbuild/protobuf';
import { stringify } from 'yaml';
import { inDependencyOrder } from '../apply/order.js';
import { writableKinds } from '../kinds/index.js';
import { parseManifest } from './documents.js';
import { validate } from './validate.js';

const image = `registry.example/basket@sha256:${'a'.repeat(64)}`;
const clean = `kind: ActorTemplate
metadata: {atespace: shop, name: basket}
containers:
- name: app
  image: ${image}
  env:
  - {name: GREETING, value: "grüß dich"}
  - {name: PORT, value: "8080"}
  wakeupProbe: {httpGet: {port: 80}}
  volumeMounts: [{name: state, mountPath: /state}]
volumes:
- name: state
  durableDir: {}
resources: {limits: [{name: cpu, quantity: "1"}]}
snapshotConfig: {storageLocation: "s3://saves/"}
sandboxConfig: {sandboxClass: SANDBOX_CLASS_GVISOR, configName: gvisor-default}
`;

const parse = (content) => parseManifest(Buffer.from(content), 'shop.yaml', writableKinds);
const read = (content) =>
  validate(parse(content)).map(({ kind, resource }) => ({
    kind: kind.schema.name,
    ...toJson(kind.schema, resource),
  }));
const withArgs = (args) => clean.replace('  env:', `  args: ${args}\n  env:`);
const utf16 = (text) => Buffer.from(text, 'utf16le');

describe('reads as the clean manifest does', () => {
  const [expected] = read(clean);

  it('the clean one', () => {
    expect(expected.containers[0].env).toEqual([
      { name: 'GREETING', value: 'grüß dich' },
      { name: 'PORT', value: '8080' },
    ]);
  });

  it.each([
    ['a byte-order mark', `\uFEFF${clean}`],
    ['a byte-order mark after a join', `# first file\n---\n\uFEFF${clean}`],
    ['CRLF', clean.replaceAll('\n', '\r\n')],
    ['CR', clean.replaceAll('\n', '\r')],
    ['UTF-16LE', utf16(`\uFEFF${clean}`)],
    ['UTF-16BE', utf16(`\uFEFF${clean}`).swap16()],
    ['UTF-16LE with no mark', utf16(clean)],
    ['UTF-16BE with no mark', utf16(clean).swap16()],
    ['comments', `# a\n${clean.replaceAll('\n', '  # b\n')}`],
    ['stray separators', `---\n${clean}---\n# nothing\n---\n`],
    [
      'snake_case keys',
      clean.replace(/([a-z])([A-Z][a-z]+:)/g, (_, end, word) => `${end}_${word.toLowerCase()}`),
    ],
    ['unquoted numbers', clean.replace('"8080"', '8080').replace('"1"', '1')],
    ['a quoted number', clean.replace('port: 80', 'port: "80"')],
    ['an enum by number', clean.replace('SANDBOX_CLASS_GVISOR', '1')],
    ['a bare key for an empty message', clean.replace('durableDir: {}', 'durableDir:')],
    ['a null', `${clean}workerSelector: null\n`],
    ['an anchor', clean.replace('{name: state', '{name: &v state').replace('- name: state', '- name: *v')],
    [
      'a merge key',
      clean
        .replace('- {name: GREETING', '- &e {name: GREETING')
        .replace('{name: PORT', '{<<: *e, name: PORT'),
    ],
    ['JSON with tabs', JSON.stringify(expected, null, '\t')],
    ['a list as get prints it', stringify({ actorTemplates: [expected] })],
    ['a list as the API sends it', JSON.stringify({ actorTemplates: [{ ...expected, kind: undefined }] })],
    ['mixed items', stringify({ items: [expected] })],
    ['a bare list', stringify([expected])],
    [
      'what the server owns',
      clean.replace('name: basket', 'name: basket, version: 3, createTime: 2026-01-01T00:00:00Z'),
    ],
  ])('%s', (_, content) => {
    expect(read(content)).toEqual([expected]);
  });
});

it('keeps the text of whatever is written where text is meant', () => {
  const written = [
    '1.10',
    '010',
    'true',
    'No',
    '1e3',
    '0x1F',
    '.inf',
    '~',
    'null',
    '12345678901234567890123',
  ];
  expect(read(withArgs(`[${written.join(', ')}]`))[0].containers[0].args).toEqual(written);
});

it('keeps a false that is set apart from one that is not', () => {
  const settings = 'kind: ActorSettings\nmetadata: {atespace: a, name: b}\n';
  expect(read(`${settings}public: no`)[0].public).toBe(false);
  expect(read(settings)[0]).not.toHaveProperty('public');
});

const repeated = (item, count) => `[${Array(count).fill(item).join(',')}]`;

it.each([
  [
    'a misspelt key',
    clean.replace('wakeupProbe', 'wakupProbe'),
    ':9: "wakupProbe" is not a key of Container. Did you mean "wakeupProbe"?',
  ],
  [
    'a key like no other',
    `apiVersion: v1\n${clean}`,
    ':1: "apiVersion" is not a key of ActorTemplate. Use one of: metadata,',
  ],
  ['an invisible character', clean.replace('  env:', '  \u00a0env:'), ':6: "\\u{a0}env" is not a key'],
  [
    'a short enum value',
    clean.replace('SANDBOX_CLASS_GVISOR', 'gvisor'),
    ':16: "gvisor" is not a value of "sandboxClass". Did you mean "SANDBOX_CLASS_GVISOR"?',
  ],
  [
    'a misspelt kind',
    clean.replace('ActorTemplate', 'ActorTemplat'),
    ':1: this command takes no kind "ActorTemplat". Did you mean "ActorTemplate"?',
  ],
  ['no kind', clean.replace('kind: ActorTemplate\n', ''), ':1: this document needs a "kind"'],
  ['a key twice', `${clean}${clean}`, ':17: "kind" is given twice'],
  [
    'a key in both spellings',
    `${clean}sandbox_config: {}`,
    ':17: "sandboxConfig" and "sandbox_config" are the same key',
  ],
  ['text for a list', withArgs('--verbose'), ':6: "args" must be a list, not a single value.'],
  [
    'a mapping for text',
    withArgs('[a: b]'),
    ':6: an entry of "args" must be a single value, not a mapping of keys to values. If it is text, put it in quotes.',
  ],
  ['a fraction', clean.replace('port: 80', 'port: 80.5'), ':9: "port" must be a whole number, not "80.5".'],
  ['a number past its type', clean.replace('port: 80', 'port: 99999999999'), ':9: "port" is out of range'],
  ['an unknown tag', withArgs('[!important]'), ':6: this is not valid YAML or JSON'],
  [
    'an unquoted wildcard',
    withArgs('[*.example]'),
    ':6: no anchor comes before this alias in its own document. If it is text that begins with "*", put it in quotes.',
  ],
  ['a bare wildcard', withArgs('[*]'), ':6: this is not valid YAML or JSON: Put the wildcard in quotes'],
  ['a tab for indentation', clean.replace('  image', '\timage'), ':5: this is not valid YAML or JSON'],
  ['Latin-1', Buffer.from(clean, 'latin1'), ':7: this is not UTF-8 or UTF-16 text.'],
  [
    'a Markdown fence',
    `\`\`\`yaml\n${clean}\`\`\`\n`,
    ':1: this is not valid YAML or JSON: Remove the Markdown fence.',
  ],
  [
    'a no-break space',
    clean.replace('kind: ', 'kind:\u00a0'),
    ':1: this is not valid YAML or JSON: This line has a no-break space',
  ],
  ['nothing', '# soon\n---\n', ': it holds no document.'],
  [
    'a broken rule',
    clean.replace('/state}', 'state}'),
    ':10: containers[0].volumeMounts[0].mountPath: must be an absolute path',
  ],
  ['a missing field', clean.replace(/ {2}image.*\n/, ''), ':4: containers[0].image: value is required'],
  ['a resource twice', `${clean}---\n${clean}`, ':18: actor-template shop/basket is in the file twice'],
  ['deep nesting', '['.repeat(1e6), ':1: this is nested deeper than the limit of 32 levels.'],
  [
    'an alias inside its own anchor',
    'a: &a {<<: *a}',
    ':1: this is nested deeper than the limit of 32 levels.',
  ],
  [
    'too many aliases',
    `a: &a x\nb: &b ${repeated('*a', 200)}\nc: ${repeated('*b', 200)}`,
    ':2: aliases are used more often than the limit of 10000 times.',
  ],
  [
    'aliases of a long text',
    `a: &a ${'x'.repeat(1e6)}\nb: ${repeated('*a', 9)}`,
    ':1: aliases expand the file past the limit of 8 MiB.',
  ],
  [
    'aliases of a long list',
    `a: &a ${repeated('x', 1000)}\nb: ${repeated('*a', 1000)}`,
    ':1: the file holds more than the limit of 500000 values.',
  ],
])('refuses %s, and says where', (_, content, message) => {
  expect(() => read(content)).toThrow(`shop.yaml${message}`);
});

it('reports the broken rules of all documents at once', () => {
  expect(() => read('kind: Atespace\nmetadata: {name: Shop}\n---\nkind: Atespace\n')).toThrow(
    /^shop.yaml:2: metadata.name: must be .*; shop.yaml:4: metadata: value is required$/,
  );
});

it('orders documents so that each follows what it needs', () => {
  const ref = (name) => ({ atespace: 'shop', name });
  const documents = [
    { kind: 'ActorSettings', metadata: ref('clone') },
    { kind: 'Actor', metadata: ref('clone'), actorTemplate: ref('basket'), sourceTag: ref('stocked') },
    { kind: 'Tag', metadata: ref('stocked'), sourceActor: ref('first'), scope: 1 },
    { kind: 'Actor', metadata: ref('first'), actorTemplate: ref('basket') },
    { kind: 'TemplateSettings', metadata: ref('basket') },
    ...read(clean),
    { kind: 'Atespace', metadata: { name: 'shop' } },
  ];
  const ordered = inDependencyOrder(validate(parse(JSON.stringify(documents))));
  expect(ordered.map(({ kind, resource }) => `${kind.noun} ${resource.metadata.name}`)).toEqual([
    'atespace shop',
    'actor-template basket',
    'template-settings basket',
    'actor first',
    'tag stocked',
    'actor clone',
    'actor-settings clone',
  ]);
});

it.each([
  ['stringData', '!hunter2', 'put it in quotes'],
  ['stringData', '*hunter2', 'put it in quotes'],
  ['stringData', '&hunter2', 'Put it in quotes'],
  ['stringData', '#hunter2', 'Put it in quotes'],
  ['data', 'hunter2', 'Text goes in "stringData"'],
])('refuses a secret whose %s has %s, and does not repeat it', (field, value, wayOut) => {
  const reading = () =>
    read(`kind: Secret\nmetadata: {atespace: shop, name: db}\n${field}:\n  key: ${value}\n`);
  expect(reading).toThrow(wayOut);
  expect(reading).not.toThrow('hunter2');
});
