// Fails when a file under apps/ or libs/ of the working directory reaches across a boundary.
import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import ts from 'typescript';

const launcher = 'apps/cli/src/cluster/service-loaders.ts';
const domainImports = /^(#errors|#protocol|@bufbuild\/protobuf(\/.*)?)$/;
const impureGlobals = new Set([
  ...['performance', 'process', 'crypto', 'fetch', 'console', 'globalThis', 'require'],
  ...['setTimeout', 'setInterval', 'setImmediate'],
]);

/** "apps/router" for "apps/router/src/main.ts". */
const ownerOf = (path) => /^(apps|libs)\/[^/]+/.exec(path)?.[0];
const isTestCode = (file) => file.endsWith('.test.ts') || ownerOf(file) === 'libs/test-harness';
const mustBePure = (file) => ownerOf(file) === 'libs/domain' && !isTestCode(file);

function importFault(file, specifier) {
  const target = specifier.startsWith('.') ? posix.join(posix.dirname(file), specifier) : undefined;
  const owner = target && ownerOf(target.replace(/^dist\//, ''));
  if (owner === ownerOf(file)) return undefined;
  if (owner?.startsWith('apps/') && file !== launcher) return 'only the launcher may import an app';
  if (owner?.startsWith('libs/') || /^#(?!protocol\/public$).*\//.test(specifier))
    return 'import a library as #NAME';
  if (specifier === '#test-harness' && !isTestCode(file)) return 'only tests may import the harness';
  if (mustBePure(file) && !domainImports.test(specifier)) return 'the domain imports no I/O';
  return undefined;
}

/** The clock, randomness or I/O that this node reaches without an import, if any. */
function impurityOf(node) {
  if (ts.isPropertyAccessExpression(node) && /^(Date\.now|Math\.random)$/.test(node.getText())) {
    return node.getText();
  }
  if (!ts.isIdentifier(node)) return undefined;
  const { parent, text } = node;
  if (text === 'timestampNow') return text;
  const isCalled = parent.expression === node && (ts.isCallExpression(parent) || ts.isNewExpression(parent));
  if (text === 'Date' && isCalled && (ts.isCallExpression(parent) || !parent.arguments?.length)) {
    return parent.getText();
  }
  return impureGlobals.has(text) && parent.name !== node ? text : undefined;
}

function faultsOf(file) {
  const text = readFileSync(file, 'utf8');
  const source = ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true);
  const at = (position) => `${file}:${source.getLineAndCharacterOfPosition(position).line + 1}`;
  const faults = [];
  for (const { fileName, pos } of ts.preProcessFile(text, true, true).importedFiles) {
    const fault = importFault(file, fileName);
    if (fault) faults.push(`${at(pos)}: imports ${fileName}; ${fault}`);
  }
  function visit(node) {
    const impurity = impurityOf(node);
    if (impurity) faults.push(`${at(node.getStart())}: uses ${impurity}; the domain is pure`);
    ts.forEachChild(node, visit);
  }
  if (mustBePure(file)) visit(source);
  return faults;
}

const faults = ['apps', 'libs']
  .flatMap((top) =>
    readdirSync(top, { recursive: true }).map((path) => `${top}/${path.replaceAll('\\', '/')}`),
  )
  .filter((file) => /\.tsx?$/.test(file))
  .flatMap(faultsOf);
for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
