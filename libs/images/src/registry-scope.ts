import { TorporError } from '#errors';
import { type ImageName, isRegistry } from './image-name.js';

// A login is for a scope: HOST[:PORT][/PATH], where HOST may begin with "*.".

/** Also takes a URL, and Docker's names for its own registry. */
export function parseRegistryScope(text: string): string {
  const [host = '', ...path] = text
    .toLowerCase()
    .replace(/^https?:\/\/([^/]+)(\/v[12]\/?$)?/, '$1')
    .replace(/^(index|registry-1)\.(?=docker\.io(\/|$))/, '')
    .replace(/\/$/, '')
    .split('/');
  if (isRegistry(host.replace(/^\*\./, '')) && path.every((part) => /^[a-z0-9][-\w.]*$/.test(part)))
    return [host, ...path].join('/');
  throw new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'INVALID_REGISTRY_HOST',
    message:
      'The host of a registry is HOST[:PORT][/PATH] with no password in it, such as ghcr.io/acme or *.example.com.',
  });
}

export function scopeCovers(scope: string, { registry, repository }: Omit<ImageName, 'tag'>): boolean {
  const [host = '', ...path] = scope.split('/');
  const isItsHost = host.startsWith('*.') ? registry.endsWith(host.slice(1)) : registry === host;
  return isItsHost && `${repository}/`.startsWith(path.map((part) => `${part}/`).join(''));
}

/** Orders those that cover one image: a named host before a wildcard, then the longer. */
export const narrowestFirst = (one: string, other: string): number =>
  Number(one.startsWith('*')) - Number(other.startsWith('*')) || other.length - one.length;
