import { randomBytes } from 'node:crypto';
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { consolePath, redeemCode } from '#console-links';
import { isSystemError } from '#errors';
import { explained } from '#messaging';
import { type Asset, type Bundle, readBundle } from './bundle.js';

/** Directories. Without `links`, no code signs in. */
type Sources = { bundle: string; links?: string };

/** The nonce is for the styles that xterm.js writes. */
const policyWith = (nonce: string): string =>
  [
    "default-src 'none'",
    "script-src 'self'",
    `style-src 'self' 'nonce-${nonce}'`,
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join('; ');

const commonHeaders = {
  'cache-control': 'no-store',
  'content-security-policy': "default-src 'none'; frame-ancestors 'none'",
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
};

function sendJson(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { ...commonHeaders, 'content-type': 'application/json' });
  response.end(JSON.stringify(body));
}

function sendPage(response: ServerResponse, page: string): void {
  const nonce = randomBytes(16).toString('base64');
  response.writeHead(200, {
    ...commonHeaders,
    'content-security-policy': policyWith(nonce),
    'content-type': 'text/html; charset=utf-8',
  });
  response.end(page.replace('STYLE_NONCE', nonce));
}

function sendAsset({ headers }: IncomingMessage, response: ServerResponse, asset: Asset): void {
  const takesGzip = /\bgzip\b(?!\s*;\s*q=0(\.0*)?\s*(,|$))/.test(String(headers['accept-encoding']));
  response.writeHead(200, {
    ...commonHeaders,
    // Its name has the hash of its content.
    'cache-control': 'public, max-age=31536000, immutable',
    'content-type': asset.type,
    vary: 'accept-encoding',
    ...(takesGzip && { 'content-encoding': 'gzip' }),
  });
  response.end(takesGzip ? asset.gzipped : asset.plain);
}

/** The code is in a header, which a page of another origin cannot set. */
async function signIn({ headers }: IncomingMessage, response: ServerResponse, links?: string): Promise<void> {
  const token = links && (await redeemCode(links, String(headers['torpor-code'])));
  if (token) return sendJson(response, 200, { token });
  const message = 'This link has been used, or has expired. Run "torpor console" for another.';
  sendJson(response, 401, { code: 'unauthenticated', message });
}

/** Serves all below /console/. */
export function consolePages(sources: Sources): RequestListener {
  let reading: Promise<Bundle> | undefined;

  async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const path = request.url?.split('?')[0]?.slice(consolePath.length) ?? '';
    if (request.method === 'POST' && path === 'sign-in') return signIn(request, response, sources.links);
    if (request.method !== 'GET' && request.method !== 'HEAD') {
      response.setHeader('allow', 'GET, HEAD');
      return sendJson(response, 405, { code: 'unimplemented', message: 'The console takes only GET.' });
    }
    reading ??= readBundle(sources.bundle);
    const { page, assets } = await reading.catch((error: unknown) => {
      reading = undefined;
      throw error;
    });
    const asset = assets.get(path);
    if (asset) return sendAsset(request, response, asset);
    // The page itself finds what belongs at any other path.
    if (!path.startsWith('assets/')) return sendPage(response, page);
    sendJson(response, 404, { code: 'not_found', message: 'The console has no such file. Reload it.' });
  }

  return (request, response) =>
    serve(request, response).catch((error: unknown) => {
      const message = isSystemError(error, 'ENOENT')
        ? 'The console has not been built. Run "npm run build".'
        : explained(error).message;
      sendJson(response, 500, { code: 'internal', message });
    });
}
