import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { fromJsonString } from '@bufbuild/protobuf';
import { noAnswer, statusFrom } from '#health';
import { type GetStatusResponse, type ReportHealthResponse, ReportHealthResponseSchema } from '#protocol';
import type { Connection } from '#sdk';
import { trustedAuthorities } from '#tls';

const probeLimitMs = 4000;

/** Undefined if the process does not answer. */
async function readiness(
  url: string,
  ca: string | undefined,
  signal: AbortSignal,
): Promise<ReportHealthResponse | undefined> {
  const request = (ca ? https : http)
    .get(`${url}/readyz`, { signal, ca, agent: false })
    .on('error', () => {});
  const limit = setTimeout(() => request.destroy(), probeLimitMs);
  try {
    const [response] = await once(request, 'response');
    return fromJsonString(ReportHealthResponseSchema, await text(response), { ignoreUnknownFields: true });
  } catch {
    return undefined;
  } finally {
    clearTimeout(limit);
  }
}

/** The status of a local Torpor by the readiness pages of its processes, which need neither NATS nor a token. */
export async function askProcesses(
  { operations, caFile }: Connection,
  signal: AbortSignal,
): Promise<GetStatusResponse> {
  const ca = caFile && trustedAuthorities(caFile);
  const reports = await Promise.all(Object.values(operations).map((url) => readiness(url, ca, signal)));
  const workers = Object.keys(operations).filter((name) => /^worker-\d+$/.test(name));
  return statusFrom(
    reports.filter((report) => report !== undefined),
    workers.map((name) => ({ name, ifSilent: noAnswer })),
  );
}
