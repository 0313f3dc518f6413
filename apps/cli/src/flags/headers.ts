import { badInput } from '../bad-input.js';

/** Reads the values of --header. The API takes a name once, so a repeated one is joined as HTTP allows. */
export function parseHeaders(texts: string[] = []): Record<string, string> {
  const headers = new Map<string, [name: string, value: string]>();
  for (const text of texts) {
    const [, name, value = ''] = /^\s*([^:\s][^:]*?)\s*:\s*(.*?)\s*$/s.exec(text) ?? [];
    // Not quoted, since it may hold a credential.
    if (!name) throw badInput('Write each --header as "NAME: VALUE".');
    const key = name.toLowerCase();
    const earlier = headers.get(key);
    if (earlier) earlier[1] += `${key === 'cookie' ? ';' : ','} ${value}`;
    else headers.set(key, [name, value]);
  }
  return Object.fromEntries(headers.values());
}
