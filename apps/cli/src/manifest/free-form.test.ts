import { writableKinds } from '../kinds/index.js';
import { parseManifest } from './documents.js';
import { validate } from './validate.js';

function parametersOf(yaml: string) {
  const text = `kind: Stack\nmetadata: {atespace: shop, name: db}\nblueprint: redis\nparameters: ${yaml}\n`;
  return validate(parseManifest(Buffer.from(text), 'shop.yaml', writableKinds))[0].resource.parameters;
}

it('reads parameters as YAML does', () => {
  expect(
    parametersOf('{users: [{name: no, size: 1.5}], tag: "1.10", since: 2030-01-31, on: true, off: }'),
  ).toEqual({
    ...{ users: [{ name: 'no', size: 1.5 }], tag: '1.10', since: '2030-01-31' },
    ...{ on: true, off: null },
  });
});

it.each([
  ['{id: 12345678901234567890}', /shop\.yaml:4.*put it in quotes/],
  ['{size: .inf}', /no number that JSON can hold/],
  ['[a]', /"parameters" must be a mapping/],
])('refuses %s', (yaml, cause) => expect(() => parametersOf(yaml)).toThrow(cause));
