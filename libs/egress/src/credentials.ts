import type { EgressRule } from '#protocol';
import { textOf } from '#text';
import { ruleOf } from './matching.js';

export const secretUriForm = 'ate-secret://torpor/SECRET/KEY';

/** They say where a request goes or where it ends, which is for the proxy alone. */
const routingHeaders = new Set([
  'connection',
  'content-length',
  'expect',
  'host',
  'http2-settings',
  'keep-alive',
  'proxy-connection',
  'te',
  'trailer',
  'transfer-encoding',
  'upgrade',
]);

const methodOverrides = ['x-http-method-override', 'x-http-method', 'x-method-override'];
const hostOverrides = [
  'forwarded',
  'x-forwarded-host',
  'x-forwarded-server',
  'x-host',
  'x-http-host-override',
  'x-original-host',
];

const longestValueBytes = 8192;

/** CGI and its heirs do not tell "_" from "-". */
const spellingOf = (header: string): string => header.toLowerCase().replaceAll('_', '-');

/** Whether a server may take its value for the method. */
export const overridesMethod = (header: string): boolean => methodOverrides.includes(spellingOf(header));

/** Whether a server's own proxies may route by it. */
export const overridesHost = (header: string): boolean => hostOverrides.includes(spellingOf(header));

/** No override either: a tenant's own credential goes out beside its template's, and could steer that. */
export const isInjectable = (header: string): boolean =>
  !routingHeaders.has(header.toLowerCase()) && !overridesMethod(header) && !overridesHost(header);

/** Undefined for a URI of any other form, which names nothing here. */
export function parseSecretUri(uri: string): { name: string; key: string } | undefined {
  const [, name, key] = /^ate-secret:\/\/torpor\/([a-z0-9][-a-z0-9]{0,62})\/([^/]+)$/.exec(uri) ?? [];
  return name && key ? { name, key } : undefined;
}

export const injectsSecrets = (rules: EgressRule[]): boolean =>
  rules.some((rule) => ruleOf(rule).credentials.length > 0);

/** Undefined unless the whole is one line of printable ASCII. */
export function headerValueOf(prefix: string, secret: Buffer): string | undefined {
  // A secret that was read from a file carries whatever its editor put around the text.
  const text = textOf(secret).trim();
  const value = (prefix + text).trim();
  return text && value.length <= longestValueBytes && /^[\t -~]+$/.test(value) ? value : undefined;
}
