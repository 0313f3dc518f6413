import { TorporError } from '#errors';

/** The registry in the names of images that were made here. Nothing is ever pulled from it. */
export const localRegistry = 'torpor.local';

const defaultRegistry = 'docker.io';

export type ImageName = { registry: string; repository: string; tag: string };

const label = '[a-z0-9](?:[-a-z0-9]*[a-z0-9])?';
const hostPattern = new RegExp(`^(?:${label}(?:\\.${label})*|\\[[0-9a-f:]+\\])(?::\\d+)?$`, 'i');
const component = '[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*';
const pathPattern = new RegExp(`^(${component}(?:/${component})*)(?::(\\w[-\\w.]{0,127}))?$`);
const maxNameLength = 440;

/** As Docker reads a name: a first part without a dot or a port is a Docker Hub account. */
export const isRegistry = (text: string): boolean =>
  hostPattern.test(text) && (/[.:]/.test(text) || text === 'localhost');

function read(name: string): ImageName | undefined {
  if (name.length > maxNameLength) return undefined;
  const [first = '', ...rest] = name.split('/');
  const hasRegistry = rest.length > 0 && isRegistry(first);
  const [, repository, tag = 'latest'] = pathPattern.exec(hasRegistry ? rest.join('/') : name) ?? [];
  if (!repository) return undefined;
  const registry = hasRegistry ? first.toLowerCase() : defaultRegistry;
  const isOfficial = registry === defaultRegistry && !repository.includes('/');
  return { registry, repository: isOfficial ? `library/${repository}` : repository, tag };
}

/** Whether this is `[REGISTRY/]REPOSITORY[:TAG]`, with no digest. */
export const isImageName = (text: string): boolean => read(text) !== undefined;

/** Reads a name or a pinned reference, with Docker's defaults. */
export function parseImageName(text: string): ImageName {
  const name = read(text.replace(/@sha256:[0-9a-f]{64}$/, ''));
  if (name) return name;
  throw new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'INVALID_IMAGE_NAME',
    message: `${JSON.stringify(text.slice(0, 300))} is not the name of an image. Write [REGISTRY/]NAME[:TAG], with NAME in lower case.`,
  });
}

/** Whether a name that a user wrote means this stored image. `shop` also means `torpor.local/shop`. */
export function namesImage(name: string, reference: string): boolean {
  const key = (text: string): string => JSON.stringify(parseImageName(text));
  return key(name) === key(reference) || key(name) === key(reference.replace(`${localRegistry}/`, ''));
}

/** Makes a name for an image or a template of any text, such as a folder's name. */
export const plainName = (text: string): string =>
  text
    .toLowerCase()
    .slice(0, 56)
    .match(/[a-z0-9]+/g)
    ?.join('-') ?? 'app';
