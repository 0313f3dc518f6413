import { TorporError } from '#errors';
import type { Labels } from './labels.js';

/** The key is there, with one of the values if there are any. Or, if negated, that is not so. */
export type Requirement = { key: string; values?: string[]; negated: boolean };

const presence = /^(!?)\s*([\w./-]+)$/;
const comparison = /^([\w./-]+)\s*(!=|==?)\s*([\w.-]*)$/;
const membership = /^([\w./-]+)\s+(in|notin)\s*\(([^()]*)\)$/;
const commaOutsideParentheses = /,(?![^()]*\))/;

const termLimit = 32;

const invalid = (message: string): TorporError =>
  new TorporError({ code: 'INVALID_ARGUMENT', reason: 'INVALID_SELECTOR', message });

function requirementOf(term: string): Requirement {
  const [, absent, bareKey] = presence.exec(term) ?? [];
  if (bareKey) return { key: bareKey, negated: absent === '!' };
  const [, key, operator, value = ''] = comparison.exec(term) ?? [];
  if (key) return { key, values: [value], negated: operator === '!=' };
  const [, listKey, word, list = ''] = membership.exec(term) ?? [];
  const values = list.split(',').map((each) => each.trim());
  if (listKey && values.every((each) => /^[\w.-]+$/.test(each)))
    return { key: listKey, values, negated: word === 'notin' };
  throw invalid(
    `${JSON.stringify(term.slice(0, 100))} is not a selector. ` +
      'Write key=value, key!=value, key in (a,b), key notin (a,b), key or !key, and join them with commas.',
  );
}

/** Only the empty text has no requirement. A blank term is a mistake, and must not widen the selection. */
export function parseSelector(selector: string): Requirement[] {
  const terms = selector === '' ? [] : selector.split(commaOutsideParentheses);
  if (terms.length > termLimit)
    throw invalid(`The selector has ${terms.length} terms, and may have ${termLimit}.`);
  return terms.map((term) => requirementOf(term.trim()));
}

export function labelFilter(selector: string): (labels: Labels) => boolean {
  const requirements = parseSelector(selector);
  return (labels) =>
    requirements.every(
      ({ key, values, negated }) =>
        (Object.hasOwn(labels, key) && (values?.includes(labels[key] ?? '') ?? true)) !== negated,
    );
}
