import type { InvokeActorRequest } from '#protocol/public';

type Written = Pick<InvokeActorRequest, 'method' | 'urlPath' | 'headers' | 'body'>;

export function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

function headersOf(text: string): Map<string, string> {
  const headers = new Map<string, string>();
  for (const line of text.split('\n').filter((line) => line.trim())) {
    const colon = line.indexOf(':');
    if (colon < 1) throw new Error(`The header "${line.trim()}" is not written NAME: VALUE.`);
    const [name, value] = [line.slice(0, colon).trim().toLowerCase(), line.slice(colon + 1).trim()];
    headers.set(name, headers.has(name) ? `${headers.get(name)}, ${value}` : value);
  }
  return headers;
}

/** The request that a person means by what is in the form. */
export function requestOf(field: (name: string) => string): Written {
  const [headers, body] = [headersOf(field('headers')), field('body')];
  if (body && !headers.has('content-type'))
    headers.set('content-type', isJson(body) ? 'application/json' : 'text/plain; charset=utf-8');
  return {
    method: field('method'),
    urlPath: field('path')
      .trim()
      .replace(/^\/?/, '/')
      .replace(/[^!-~]|#/gu, encodeURIComponent),
    headers: Object.fromEntries(headers),
    body: new TextEncoder().encode(body),
  };
}

const jsonToken = /"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g;
const deepestIndent = 32;

/** It changes only the white space: parsing and printing would round large numbers. */
export function indented(json: string): string {
  let depth = 0;
  const newline = (): string => `\n${'  '.repeat(Math.min(depth, deepestIndent))}`;
  return json.replace(jsonToken, (token) => {
    if (token === '{' || token === '[') depth++;
    if (token === '}' || token === ']') depth--;
    if (['{', '[', ','].includes(token)) return token + newline();
    if (token === '}' || token === ']') return newline() + token;
    return token === ':' ? ': ' : token.trim();
  });
}
