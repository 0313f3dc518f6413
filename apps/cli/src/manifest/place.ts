import { distance } from 'fastest-levenshtein';
import type { TorporError } from '#errors';
import { badInput } from '../bad-input.js';

/** FILE:LINE, as editors and terminals link it. */
export type Place = string;

export const problemAt = (place: Place, problem: string): TorporError => badInput(`${place}: ${problem}`);

const maxQuoted = 80;

/** Shows what is invisible too, such as a no-break space that was pasted from a web page. */
export function quote(text: string): string {
  const shown = JSON.stringify(text.length > maxQuoted ? `${text.slice(0, maxQuoted)}...` : text);
  return shown.replace(
    /(?! )[\p{Z}\p{C}]/gu,
    (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`,
  );
}

/** Says which of the valid words is nearest to the one that was written. */
export function suggest(written: string, valid: string[]): string {
  const plain = (word: string): string => word.toLowerCase().replace(/[-_\s]/g, '');
  const typed = plain(written.slice(0, maxQuoted));
  // The end of a long name is a match too: FULL for SNAPSHOT_CONTENT_SCOPE_FULL.
  const distanceTo = (word: string): number =>
    Math.min(distance(typed, plain(word)), typed.length > 2 && plain(word).endsWith(typed) ? 1 : Infinity);
  const [nearest] = valid.toSorted((a, b) => distanceTo(a) - distanceTo(b));
  if (nearest === undefined) return 'It takes none: write {}.';
  return distanceTo(nearest) <= Math.max(2, typed.length / 2)
    ? `Did you mean "${nearest}"?`
    : `Use one of: ${valid.join(', ')}.`;
}
