import { create, fromJson, fromJsonString, type JsonObject, toJsonString } from '@bufbuild/protobuf';
import { RenderingSchema, StackRecordSchema, StackSchema } from '#protocol';
import { admitRendering } from './renderings.js';

const named = create(StackSchema, { metadata: { atespace: 'shop', name: 'team' }, blueprint: 'b' });
const stack = {
  roles: [
    { name: 'db', template: 't' },
    { name: 'app', template: 't' },
  ],
  secrets: [{ name: 'keys', generate: ['a'] }],
};
const admitted = (rendering: JsonObject) =>
  admitRendering(named, fromJson(RenderingSchema, { stack, ...rendering }));
const related = (...relations: JsonObject[]) => ({ composition: { relations } });
const detail = (key: string, piece: JsonObject = { text: 'hunter2' }) => ({
  key,
  value: { pieces: [piece] },
});
const nested = (levels: number): JsonObject => (levels > 1 ? { a: nested(levels - 1) } : {});
const user = { type: 'user', name: 'ann', role: 'db' };

it('keeps the keys of connection details, and none of their values', () => {
  const spec = admitted({ details: [detail('URL')] });
  expect(spec.secrets.at(-1)).toMatchObject({ name: 'connection', generate: ['URL'] });
  expect(toJsonString(StackSchema, spec)).not.toContain('hunter2');
});

it('takes values as deep as the log gives them back, and no deeper', () => {
  const withParameters = (levels: number) =>
    admitRendering({ ...named, parameters: nested(levels) }, create(RenderingSchema));
  const record = create(StackRecordSchema, { revisions: [{ spec: withParameters(16) }] });
  expect(fromJsonString(StackRecordSchema, toJsonString(StackRecordSchema, record))).toEqual(record);
  expect(() => withParameters(17)).toThrow('stack.parameters: must not be nested more than 16 deep');
});

it.each<[string, JsonObject]>([
  ['details[1].key: is there twice', { details: [detail('URL'), detail('URL')] }],
  ['details[0].key: ', { details: [detail('../x')] }],
  [
    'details[0].value: names a key of no secret',
    { details: [detail('A', { secret: { name: 'theirs', key: 'a' } })] },
  ],
  [
    'details[0].value: names a key of no secret',
    { details: [detail('A', { secret: { name: 'keys', key: 'b' } })] },
  ],
  ['stack.metadata: must be left out', { stack: { ...stack, metadata: { atespace: 'other', name: 'x' } } }],
  ['stack.replicas: must be 1', { stack: { ...stack, replicas: 2 } }],
  [
    'stack.secrets[0].name: is that of the connection',
    { stack: { secrets: [{ name: 'connection', generate: ['a'] }] } },
  ],
  ['stack.roles[0].replicas: ', { stack: { roles: [{ name: 'a', template: 't', replicas: 501 }] } }],
  ['composition.observes[0]: must be KIND/NAME', { composition: { observes: ['secret/other/key'] } }],
  ["composition.observes[0]: is the stack's own", { composition: { observes: ['secret/team-keys'] } }],
  ['composition.inner_resources[1].name: is there twice', { composition: { innerResources: [user, user] } }],
  [
    "composition.inner_resources[0].type: is one of Torpor's",
    { composition: { innerResources: [{ ...user, type: 'role' }] } },
  ],
  [
    'inner_resources[0].spec: must not be nested',
    { composition: { innerResources: [{ ...user, spec: nested(17) }] } },
  ],
  ['composition.start_hooks[0]: is not a role', { composition: { startHooks: ['ghost'] } }],
  ['composition.relations[0].waits_for[0]: is neither', related({ id: 'role/db', waitsFor: ['role/ghost'] })],
  [
    'composition.relations[0].protects[0]: is not declared',
    related({ id: 'role/db', protects: ['role/ghost'] }),
  ],
  [
    'waits make a cycle: role/db -> user/ann -> role/db',
    { composition: { innerResources: [user], relations: [{ id: 'role/db', waitsFor: ['user/ann'] }] } },
  ],
  [
    'waits make a cycle: role/db -> detail/A -> role/db',
    {
      ...related({ id: 'role/db', waitsForDetails: ['A'] }),
      details: [{ ...detail('A'), waitsFor: ['role/db'] }],
    },
  ],
  [
    'protections and uses make a cycle',
    related({ id: 'role/db', protects: ['role/app'], protectedBy: ['role/app'] }),
  ],
])('refuses with "%s"', (cause, rendering) => {
  expect(() => admitted(rendering)).toThrow(cause);
});
