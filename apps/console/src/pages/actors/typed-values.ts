import type { Ref } from '../../format.js';

/** ATESPACE/NAME, or a name in the given atespace. The gateway checks the names themselves. */
export function parseRef(text: string, atespace = ''): Ref {
  const slash = text.indexOf('/');
  return slash < 0
    ? { atespace, name: text }
    : { atespace: text.slice(0, slash), name: text.slice(slash + 1) };
}

export function parseLabels(text: string): Record<string, string> {
  const pairs = text
    .replace(/\s*=\s*/g, '=')
    .split(/[\s,]+/)
    .filter(Boolean)
    .map((term) => {
      const [, key, value] = /^([^=]+)=(.*)$/.exec(term) ?? [];
      if (!key) throw new Error(`"${term}" is not a label. Write it as key=value.`);
      return [key, value];
    });
  return Object.fromEntries(pairs);
}
