import { badInput } from '../bad-input.js';

type Labels = Record<string, string>;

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

/** Each change is key=value, or key- to remove a label. */
export function changeLabels(labels: Labels, changes: string[]): Labels {
  const changed = new Map(Object.entries(labels));
  for (const term of changes.flatMap(termsOf)) {
    if (/^[^=]+-$/.test(term)) changed.delete(term.slice(0, -1));
    else changed.set(...parsePair(term));
  }
  return Object.fromEntries(changed);
}

function termFilter(term: string): (labels: Labels) => boolean {
  const [, absent, bareKey] = /^(!?)([\w./-]+)$/.exec(term) ?? [];
  if (bareKey) return (labels) => Object.hasOwn(labels, bareKey) === !absent;
  const [, key, operator, value] = /^([\w./-]+)\s*(!=|==?)\s*([\w.-]*)$/.exec(term) ?? [];
  if (key) return (labels) => (labels[key] === value) === (operator !== '!=');
  throw badInput(`${JSON.stringify(term)} is not a selector. Write key=value, key!=value, key or !key.`);
}

/** Matches the labels that satisfy every comma-separated term. */
export function labelFilter(selector: string): (labels: Labels) => boolean {
  const filters = selector === '' ? [] : termsOf(selector).map(termFilter);
  return (labels) => filters.every((matches) => matches(labels));
}
