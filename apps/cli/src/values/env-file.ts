import { isValueKey, valueKeyRule } from '#admission';
import { decodeText } from '../manifest/decode-text.js';
import { problemAt } from '../manifest/place.js';

// The usual libraries pass over a line that they cannot read, and end a value at any "#". Either would store a
// wrong secret without a word. No message here quotes a line.

const blankLine = /[^\S\n]*(?:#[^\n]*)?(?:\n|$)/y;
const assignment = /[^\S\n]*(?:export[^\S\n]+)?([^\s=]+)[^\S\n]*=/y;
const quoted = /[^\S\n]*(?:'([^']*)'|"([^"\\]*(?:\\[\s\S][^"\\]*)*)")/y;
const restOfLine = /[^\n]*\n?/y;

const escapes: Record<string, string> = { n: '\n', r: '\r', t: '\t', '"': '"', '\\': '\\', $: '$' };

/** Reads KEY=VALUE lines. Nothing in them is expanded. */
export function parseEnvFile(bytes: Buffer, file: string): Map<string, string> {
  const text = decodeText(bytes, file);
  const values = new Map<string, string>();
  let position = 0;

  function take(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = position;
    const match = pattern.exec(text);
    if (match) position = pattern.lastIndex;
    return match;
  }

  function takeValue(problem: (message: string) => Error): string {
    const [, single, double] = take(quoted) ?? [];
    const value =
      single ?? double?.replace(/\\(.)/g, (written, letter: string) => escapes[letter] ?? written);
    if (value !== undefined) {
      if (take(blankLine)) return value;
      throw problem('there is more after the closing quote. Put the whole value in one pair of quotes.');
    }
    const bare = (take(restOfLine)?.[0] ?? '').replace(/\s#[^\n]*/, '').trim();
    if (/^["']/.test(bare)) throw problem('this quote is never closed.');
    if (/^[“‘„].*[”’“]$/.test(bare)) throw problem('these quotes are curly. Type straight ones.');
    return bare;
  }

  while (position < text.length) {
    const start = position;
    const problem = (message: string): Error =>
      problemAt(`${file}:${text.slice(0, start).split('\n').length}`, message);
    if (take(blankLine)) continue;
    const key = take(assignment)?.[1];
    if (key === undefined) throw problem('write KEY=VALUE, and put a value of several lines in quotes.');
    if (!isValueKey(key)) throw problem(`${valueKeyRule}.`);
    if (values.has(key)) throw problem('an earlier line has the same key. Remove one.');
    values.set(key, takeValue(problem));
  }
  if (values.size === 0) throw problemAt(file, 'it holds no KEY=VALUE line.');
  return values;
}
