import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { isExecutable, unusableProgram } from '../host-programs.js';

/** A Python virtual environment at the top of a project. */
export type VirtualEnvironment = {
  /** Of its folder. */
  name: string;
  /** The paths at which it expects the Python that it was made from. */
  pythons: string[];
};

/** Of several, the one that the command names, or else one with a customary name. */
export function findVirtualEnvironment(folder: string, command: string[]): VirtualEnvironment | undefined {
  const names = readdirSync(folder, { withFileTypes: true })
    .filter((child) => child.isDirectory() && existsSync(join(folder, child.name, 'pyvenv.cfg')))
    .map((child) => child.name)
    .sort();
  const name =
    names.find((candidate) => command.some((word) => `/${word}`.includes(`/${candidate}/bin/`))) ??
    names.find((candidate) => /^\.?venv$/.test(candidate)) ??
    names[0];
  return name === undefined ? undefined : { name, pythons: pythonsOf(join(folder, name)) };
}

function pythonsOf(environment: string): string[] {
  const bin = join(environment, 'bin');
  const programs = existsSync(bin)
    ? readdirSync(bin)
        .filter((name) => /^python[\d.]*$/.test(name))
        .sort()
    : [];
  const linked = programs
    .map((name) => join(bin, name))
    .filter((path) => lstatSync(path).isSymbolicLink())
    .map((path) => readlinkSync(path))
    .filter((target) => isAbsolute(target) && !target.startsWith(`${bin}/`));
  // One made with --copies has no links, but needs the same standard library.
  const home = /^home\s*=\s*(.*\S)/m.exec(readFileSync(join(environment, 'pyvenv.cfg'), 'utf8'))?.[1] ?? '';
  const copied = programs.slice(-1).map((name) => join(home, name));
  const pythons = (linked.length > 0 ? linked : copied).filter(isExecutable);
  if (pythons.length > 0) return pythons;
  throw unusableProgram(
    join(bin, 'python'),
    'the Python that it was made from is gone. Make the environment again',
  );
}
