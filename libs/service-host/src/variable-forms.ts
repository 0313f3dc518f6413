import { isIP } from 'node:net';
import { z } from 'zod';
import { hostnameOf, isRange } from '#egress';
import { messageOf } from '#errors';
import { openStore } from '#object-store';

// Each message is the way out, both for a value that is wrong and for one that is missing. None repeats the value.

export const wholeNumber = (lowest: number, highest: number): z.ZodCoercedNumber =>
  z.coerce.number(`give a whole number from ${lowest} to ${highest}`).int().min(lowest).max(highest);

export const seconds = (lowest: number, highest: number): z.ZodCoercedNumber =>
  z.coerce.number(`give a number of seconds from ${lowest} to ${highest}`).min(lowest).max(highest);

export const port: z.ZodCoercedNumber = wholeNumber(0, 65_535);

export const text = (advice: string, pattern: RegExp = /./): z.ZodString =>
  z.string(advice).regex(pattern, advice);

const textThat = (advice: string, holds: (value: string) => boolean): z.ZodString =>
  z.string(advice).refine(holds, advice);

export const secret = (shortest: number): z.ZodString =>
  textThat(
    `give ${shortest} or more random characters, the same everywhere; \`openssl rand -hex 32\` makes them`,
    (value) =>
      value
        .trim()
        .split(/\s+/)
        .every((word) => word.length >= shortest),
  );

const isUrl = (value: string, schemes: string[]): boolean =>
  URL.canParse(value) && schemes.includes(new URL(value).protocol.slice(0, -1));

export const serverUrl = (example: string, ...schemes: string[]): z.ZodString =>
  textThat(`give a URL such as ${example}`, (value) => isUrl(value, schemes));

function isNatsUrl(value: string): boolean {
  if (!isUrl(value, ['nats', 'tls'])) return false;
  const { hostname, username, password } = new URL(value);
  return hostname !== '' && !/%(?![0-9a-f]{2})/i.test(username + password);
}

export const natsUrls: z.ZodString = textThat(
  'give nats://USER@HOST:PORT for each server, with commas between, and percent-encode a password in it',
  (value) => value.split(',').every(isNatsUrl),
);

export const ipAddress: z.ZodString = textThat(
  'give an IP address of this machine',
  (value) => isIP(value) !== 0,
);

/** An address of only zeros means all of them, which tells a router nothing. */
export const reachableAddress: z.ZodString = textThat(
  'give an IP address of this machine at which routers can reach it',
  (value) => isIP(value) !== 0 && !/^[0.:]+$/.test(value),
);

const listOf = (advice: string, holds: (item: string) => boolean): z.ZodType<string[], string> =>
  z
    .string(advice)
    .transform((value) => value.split(',').map((item) => item.trim()))
    .refine((items) => items.every(holds), advice);

export const addressRanges = listOf('give ranges such as 10.1.0.0/16, with commas between', isRange);

export const nameServers = listOf('give ADDRESS or ADDRESS:PORT, with commas between, or none', (item) => {
  const [, bracketed, plain, port = '53'] = /^(?:\[(.+)\]|([\d.]+)):(\d+)$/.exec(item) ?? [];
  return (
    item === 'none' || (isIP(bracketed ?? plain ?? item) !== 0 && Number(port) > 0 && Number(port) < 65_536)
  );
});

export const fixedHosts = listOf('use NAME=ADDRESS, in lower case and with commas between', (item) => {
  const [, name = '', address = ''] = /^([^=]+)=(.+)$/.exec(item) ?? [];
  return hostnameOf(name) === name && isIP(address) !== 0;
});

function checkStores(urls: string[], context: z.RefinementCtx): void {
  try {
    for (const url of urls) openStore(url);
  } catch (error) {
    context.addIssue(messageOf(error).replace(/\.$/, ''));
  }
}

export const storeUrl: z.ZodString = z
  .string('give s3://BUCKET/PREFIX, or file:///PATH of a directory that every machine shares')
  .superRefine((url, context) => checkStores([url], context));

export const storePairs = (value: string): [location: string, url: string][] =>
  [...value.matchAll(/([^\s=]+)=(\S+)/g)].map(([, location = '', url = '']) => [location, url]);

export const extraStores: z.ZodString = text(
  'use LOCATION=URL, with spaces between several',
  /^\s*([^\s=]+=\S+(\s+|$))*$/,
).superRefine((value, context) =>
  checkStores(
    storePairs(value).map(([, url]) => url),
    context,
  ),
);

const sandboxConfig = '[a-z0-9]([-a-z0-9.]*[a-z0-9])?(=[^,]+)?';

export const sandboxConfigs: z.ZodString = text(
  'use NAME or NAME=RUNSC_PATH, with commas between',
  new RegExp(`^${sandboxConfig}(,${sandboxConfig})*$`),
);
