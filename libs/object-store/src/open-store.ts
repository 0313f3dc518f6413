import { fileURLToPath } from 'node:url';
import { DirectoryStore } from './directory-store.js';
import type { ObjectStore } from './object-store.js';
import { parseS3Url } from './s3-location.js';
import { S3Store } from './s3-store.js';
import { checkParameters, invalidStoreUrl, timeoutMsOf } from './store-url.js';

/** Checks the URL, and makes no request yet. */
export function openStore(url: string): ObjectStore {
  if (/^s3:/i.test(url) && URL.canParse(url)) return new S3Store(parseS3Url(new URL(url), process.env));
  const root = directoryOf(url);
  checkParameters(new URL(url), ['timeout']);
  return new DirectoryStore(root, timeoutMsOf(new URL(url)));
}

function directoryOf(url: string): string {
  try {
    return fileURLToPath(url);
  } catch {
    throw invalidStoreUrl(
      'must name a local directory, as in file:///var/lib/torpor/store, or a bucket, as in s3://BUCKET/PREFIX. ' +
        'In a secret, percent-encode "/", "?" and "#"',
    );
  }
}
