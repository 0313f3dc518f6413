// What the generated code imports in place of `@bufbuild/protobuf/codegenv2`. See buf.gen.yaml.
import type { DescFile } from '@bufbuild/protobuf';
import { fileDesc as describeFile } from '@bufbuild/protobuf/codegenv2';

export type { GenEnum, GenExtension, GenFile, GenMessage, GenService } from '@bufbuild/protobuf/codegenv2';
export { enumDesc, extDesc, messageDesc, serviceDesc } from '@bufbuild/protobuf/codegenv2';

/**
 * The library's own registers each indirect import once for every path to it, which took a third of a CLI call.
 * A file needs only its direct imports, unless one of those has an `import public`, which `buf lint` forbids.
 */
export function fileDesc(base64: string, imports: DescFile[] = []): DescFile {
  const directOnly = imports.map((file) => ({ ...file, dependencies: [] }));
  return Object.assign(describeFile(base64, directOnly), { dependencies: imports });
}
