import { accessSync, constants, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { InvalidArgumentError } from 'commander';
import { shortNameSource } from '#text';

const dnsName = `${shortNameSource}(\\.${shortNameSource})*`;
const labelPart = '[A-Za-z0-9]([-A-Za-z0-9._]{0,61}[A-Za-z0-9])?';

const matching =
  (pattern: string, advice: string) =>
  (text: string): string => {
    if (new RegExp(`^${pattern}$`).test(text)) return text;
    throw new InvalidArgumentError(advice);
  };

/** For a flag that may be given many times, though only once for the name before its "=". */
export const repeated =
  (parse: (text: string) => string) =>
  (text: string, earlier: string[] = []): string[] => {
    const value = parse(text);
    const [name] = value.split('=');
    if (earlier.every((other) => other.split('=')[0] !== name)) return [...earlier, value];
    throw new InvalidArgumentError(`Give "${name}" only once.`);
  };

export const domainName = (text: string): string =>
  matching(
    '[a-z0-9-]+(\\.[a-z0-9-]+)*',
    'Give a domain name, such as actors.example.com.',
  )(text.toLowerCase());

export const poolName = matching(
  `(?=.{1,253}$)${dnsName}`,
  'Give a name of lower-case letters, digits, and inner hyphens or dots.',
);

export const label = matching(
  `((?=[^/]{1,253}/)${dnsName}/)?${labelPart}=(${labelPart})?`,
  'Give KEY=VALUE, each of up to 63 letters, digits, and inner ".", "_" or "-", such as disk=ssd.',
);

export const registry = matching(
  '(https?://)?(?=[^/]*[.:]|localhost(/|$))([A-Za-z0-9][-A-Za-z0-9.]*|\\[[0-9A-Fa-f:]+\\])(:\\d{1,5})?(/[-\\w.]+)*/?',
  'Give [http://]HOST[:PORT][/PATH] with no password, such as ghcr.io/acme or http://127.0.0.1:5000.',
);

export function issuerUrl(text: string): string {
  if (/^https?:\/\/[^\s@?#]+$/.test(text) && URL.canParse(text)) return text;
  throw new InvalidArgumentError('Give an http(s) URL with no user, query or fragment.');
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function sandboxConfig(text: string): string {
  const [name = '', ...rest] = text.split('=');
  matching(
    shortNameSource,
    'Give NAME or NAME=RUNSC_PATH, with a name of lower-case letters, digits and inner hyphens.',
  )(name);
  if (rest.length === 0) return name;
  const path = resolve(rest.join('='));
  if (!isProgram(path)) throw new InvalidArgumentError(`${path} is not a program. Give the path of a runsc.`);
  if (path.includes(',')) throw new InvalidArgumentError('Give a path without a comma.');
  return `${name}=${path}`;
}
