import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { serviceNames } from '#health';
import { clientVariables, variables } from '#service-host';
import { packageRoot } from '#toolchain';

const inRoot = (path: string) => join(packageRoot(), path);
const read = (path: string) => readFileSync(inRoot(path), 'utf8');
const entriesOf = (directory: string) => readdirSync(inRoot(directory)).map((name) => join(directory, name));

function pagesIn(directory: string): string[] {
  return readdirSync(inRoot(directory), { withFileTypes: true })
    .filter(({ name }) => !/^(\..*|node_modules|dist)$/.test(name))
    .flatMap((entry) => {
      const path = join(directory, entry.name);
      if (entry.isDirectory()) return pagesIn(path);
      return path.endsWith('.md') ? [path] : [];
    });
}

const proseOf = (page: string) => read(page).replace(/^ *```[\s\S]*?^ *```/gm, '');

/** As GitHub makes them. */
const anchorsOf = (page: string) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading = '']) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );

function linksOf(page: string) {
  const prose = proseOf(page).replace(/`[^`\n]*`/g, '');
  return [...prose.matchAll(/\]\((?![a-z]+:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
    page,
    target: path ? join(dirname(page), path) : page,
    anchor,
  }));
}

it('has a file for each relative link, and a heading for each anchor', () => {
  const links = pagesIn('.').flatMap(linksOf);
  const broken = links.filter(
    ({ target, anchor }) => !existsSync(inRoot(target)) || (anchor && !anchorsOf(target).includes(anchor)),
  );
  expect(links.length).toBeGreaterThan(300);
  expect(broken).toEqual([]);
});

it("has each page in the README's tables", () => {
  const listed = [...read('README.md').matchAll(/^\| \[.*?\]\((docs\/.*?)\)/gm)].map(([, page]) => page);
  expect(listed.sort()).toEqual(pagesIn('docs').sort());
});

it('has each app and library in the map of CONTRIBUTING.md', () => {
  const mapped = read('CONTRIBUTING.md').match(/(?<=\]\()(apps|libs)\/[a-z-]+(?=\))/g);
  expect([...new Set(mapped)].sort()).toEqual(['apps', 'libs'].flatMap(entriesOf).sort());
});

it('has each variable in docs/configuration.md, and for a service its readers and default', () => {
  const rows = [...read('docs/configuration.md').matchAll(/^\| `(TORPOR_\w+)` +\| (.*?) +\| (.*?) +\|/gm)];
  expect(rows.map(([, name]) => name).sort()).toEqual([...Object.keys(variables), ...clientVariables].sort());

  const documented = rows.map(([, name, readers, fallback]) => [name, { readers, fallback }]);
  const actual = Object.entries(variables).map(([name, { readers, form }]) => {
    const { success, data } = form.safeParse(undefined);
    const fallback = data === undefined || data === '' ? 'None' : `\`${data}\``;
    return [
      name,
      {
        readers: readers.length > serviceNames.length ? 'all' : readers.join(', '),
        fallback: success ? fallback : 'Required',
      },
    ];
  });
  expect(Object.fromEntries(documented)).toMatchObject(Object.fromEntries(actual));
});
