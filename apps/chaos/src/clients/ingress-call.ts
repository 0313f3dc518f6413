import { type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { answerSchema, atespace, type Operation } from '../history/records.js';

export type Result = Pick<Operation, 'outcome' | 'reason' | 'message' | 'resource' | 'answer'>;

export type Call = {
  router: string;
  token: string;
  actor: string;
  id: number;
  signal: AbortSignal;
  /** Runs once the probe has taken the call. The probe answers only when this has ended. */
  meanwhile?: () => Promise<unknown>;
};

/** With these, the router says that the request has not reached the actor. */
const refusingStatuses = [401, 403, 404, 503];

/** Calls the probe through ingress. Throws if the connection fails. */
export async function callProbe({ router, token, actor, id, signal, meanwhile }: Call): Promise<Result> {
  const outgoing = request(router, {
    method: 'POST',
    path: `/call/${id}`,
    agent: false,
    signal,
    headers: { 'ate-target-actor': `${atespace}/${actor}`, 'torpor-token': token },
  });
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      outgoing.on('response', resolve).on('error', reject);
      if (meanwhile) outgoing.flushHeaders();
      else outgoing.end();
    });
    const { statusCode = 0, headers } = response;
    if (statusCode !== 200) {
      const outcome = refusingStatuses.includes(statusCode) ? 'refused' : 'unknown';
      return {
        outcome,
        reason: `${headers['torpor-reason'] ?? statusCode}`,
        message: (await text(response)).trim(),
      };
    }
    const body = text(response);
    await Promise.allSettled([body, meanwhile?.().finally(() => outgoing.end())]);
    return { outcome: 'ok', answer: answerSchema.parse(JSON.parse(await body)) };
  } finally {
    outgoing.destroy();
  }
}
