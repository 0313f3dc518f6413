import { createFileRegistry } from '@bufbuild/protobuf';
import { file_torpor_v1_stacks } from '#protocol';

test('a file still leads to its indirect imports, and to the very objects that describe them', () => {
  const { proto, dependencies } = file_torpor_v1_stacks;
  const registry = createFileRegistry(proto, (name) => dependencies.find((file) => file.proto.name === name));
  expect(proto.dependency).not.toContain('google/protobuf/descriptor.proto');
  expect(registry.getFile('google/protobuf/descriptor.proto')).toBeDefined();
  const operations = dependencies.find(({ name }) => name === 'torpor/v1/fleet_operations');
  expect(operations).toBe(operations?.messages[0].file);
});
