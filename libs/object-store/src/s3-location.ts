import { isKey } from './keys.js';
import { checkParameters, invalidStoreUrl, timeoutMsOf } from './store-url.js';

export type S3Location = {
  bucket: string;
  /** Empty, or ends in a slash. */
  prefix: string;
  region: string;
  timeoutMs: number;
  /** Absent for Amazon's own S3. */
  endpoint?: string;
  /** Absent when the operator left them to the AWS SDK, which may ask a metadata address. */
  credentials?: { accessKeyId: string; secretAccessKey: string; sessionToken?: string };
};

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw invalidStoreUrl('has a stray "%": write it as %25');
  }
}

function endpointOf({ searchParams }: URL, env: NodeJS.ProcessEnv): string | undefined {
  const endpoint =
    searchParams.get('endpoint') ?? (env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL || undefined);
  if (endpoint === undefined || (/^https?:\/\/[^@]+$/.test(endpoint) && URL.canParse(endpoint)))
    return endpoint;
  throw invalidStoreUrl(
    'needs an http(s) URL without a user as its endpoint, as in endpoint=http://127.0.0.1:9000',
  );
}

function credentialsOf(url: URL, env: NodeJS.ProcessEnv): S3Location['credentials'] {
  const source = url.searchParams.get('credentials');
  if (source !== null) {
    if (source === 'aws' && !url.username) return undefined;
    throw invalidStoreUrl('takes either a user or "credentials=aws"');
  }
  if (url.username || url.password) {
    if (!url.username || !url.password) throw invalidStoreUrl('needs both parts of s3://KEY:SECRET@BUCKET');
    return { accessKeyId: decoded(url.username), secretAccessKey: decoded(url.password) };
  }
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = env;
  if (accessKeyId && secretAccessKey) {
    return { accessKeyId, secretAccessKey, sessionToken: env.AWS_SESSION_TOKEN || undefined };
  }
  throw invalidStoreUrl(
    'comes with no credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, ' +
      'or add "credentials=aws" to let the AWS SDK look for a profile or a machine role',
  );
}

/** Reads `s3://[KEY:SECRET@]BUCKET[/PREFIX][?endpoint=URL&region=NAME&credentials=aws&timeout=SECONDS]`. */
export function parseS3Url(url: URL, env: NodeJS.ProcessEnv): S3Location {
  if (url.hash || !/^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$/.test(url.host)) {
    throw invalidStoreUrl(
      'must name a bucket, as in s3://BUCKET/PREFIX. In a secret, percent-encode "/", "?" and "#"',
    );
  }
  checkParameters(url, ['endpoint', 'region', 'credentials', 'timeout']);
  const path = decoded(url.pathname).replace(/^\/|\/$/g, '');
  if (path && !isKey(path)) throw invalidStoreUrl('has a prefix with an empty or overlong part');
  return {
    bucket: url.host,
    prefix: path && `${path}/`,
    region: url.searchParams.get('region') || env.AWS_REGION || env.AWS_DEFAULT_REGION || 'us-east-1',
    timeoutMs: timeoutMsOf(url),
    endpoint: endpointOf(url, env),
    credentials: credentialsOf(url, env),
  };
}
