import type { Labels } from '#domain';
import { badInput } from '../bad-input.js';

const termsOf = (text: string): string[] => text.split(',').map((term) => term.trim());

function parsePair(term: string): [key: string, value: string] {
  const [, key, value = ''] = /^([^=]+?)\s*=\s*([^=]*)$/.exec(term) ?? [];
  if (!key) throw badInput(`${JSON.stringify(term)} is not a label. Write key=value.`);
  return [key, value];
}

export const parseLabels = (text: string): Labels => Object.fromEntries(termsOf(text).map(parsePair));

export const formatLabels = (labels: Labels): string =>
  Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .sort()
    .join(',');

/** Each change is key=value, or key- to remove a label. Of two for one key, the later counts. */
export function parseLabelChanges(changes: string[]): { set: Labels; remove: string[] } {
  const wanted = new Map<string, string | undefined>(
    changes
      .flatMap(termsOf)
      .map((term) => (/^[^=]+-$/.test(term) ? [term.slice(0, -1), undefined] : parsePair(term))),
  );
  return {
    set: Object.fromEntries([...wanted].filter((pair): pair is [string, string] => pair[1] !== undefined)),
    remove: [...wanted.keys()].filter((key) => wanted.get(key) === undefined),
  };
}

export function changeLabels(labels: Labels, changes: string[]): Labels {
  const { set, remove } = parseLabelChanges(changes);
  return { ...Object.fromEntries(Object.entries(labels).filter(([key]) => !remove.includes(key))), ...set };
}
