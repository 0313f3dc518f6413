// Fails unless the generated code and the OpenAPI document are what `buf generate` makes of proto/ today.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const generated = 'libs/protocol/src/generated';
const openApi = 'proto/openapi.json';

function contentsOf(root) {
  const code = readdirSync(join(root, generated), { recursive: true }).map((name) => join(generated, name));
  const files = [...code, openApi].filter((name) => statSync(join(root, name)).isFile());
  return new Map(files.map((name) => [name, readFileSync(join(root, name), 'utf8')]));
}

const output = mkdtempSync(join(tmpdir(), 'torpor-generated-'));
try {
  execFileSync('npx', ['--no', 'buf', 'generate', '--output', output], { stdio: 'inherit' });
  const [expected, actual] = [contentsOf(output), contentsOf('.')];
  for (const name of new Set([...expected.keys(), ...actual.keys()])) {
    if (expected.get(name) === actual.get(name)) continue;
    const remedy = expected.has(name) ? 'is not current: run `npm run generate`' : 'has no source: delete it';
    console.error(`${name} ${remedy}.`);
    process.exitCode = 1;
  }
} finally {
  rmSync(output, { recursive: true, force: true });
}
