import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createRegistry, ScalarType } from '@bufbuild/protobuf';
import { Control, WorkerService } from './index.js';

const withImports = (file) => [file, ...file.dependencies.flatMap(withImports)];

function typeOf(field) {
  const type = field.message?.typeName ?? field.enum?.typeName ?? ScalarType[field.scalar].toLowerCase();
  if (field.fieldKind === 'map') return `map<${ScalarType[field.mapKey].toLowerCase()}, ${type}>`;
  // The optional keyword counts as a oneof here, so neither can slip in.
  const oneof = Object.hasOwn(field.proto, 'oneofIndex') ? 'oneof ' : '';
  return `${oneof}${field.fieldKind === 'list' ? 'repeated ' : ''}${type}`;
}

function linesOf(type) {
  switch (type.kind) {
    case 'service':
      return type.methods.map((m) => `${m.methodKind} ${m.name}(${m.input.typeName}) ${m.output.typeName}`);
    case 'enum':
      return type.values.map(({ number, name }) => `${number} ${name}`);
    default:
      return type.fields.map((field) => `${field.number} ${field.name} ${typeOf(field)}`);
  }
}

// Released clients depend on every line of the listing: change the protocol to fit it, never the reverse.
it('keeps the wire form of ateapi', () => {
  const listing = [...createRegistry(...withImports(Control.file), ...withImports(WorkerService.file))]
    .filter((type) => type.typeName.startsWith('ateapi.') && type.kind !== 'extension')
    .sort((a, b) => (a.typeName < b.typeName ? -1 : 1))
    .map((type) => `${[`${type.kind} ${type.typeName}`, ...linesOf(type)].join('\n  ')}\n`)
    .join('');
  expect(listing).toBe(readFileSync(join(__dirname, 'wire-form.txt'), 'utf8'));
  expect([Control.methods.length, WorkerService.methods.length]).toEqual([35, 3]);
});
