import {
  AUTHORITATIVE_ANSWER,
  decode,
  encode,
  type Packet,
  RECURSION_AVAILABLE,
  RECURSION_DESIRED,
} from 'dns-packet';
import { hostnameOf } from '#egress';

/** Every name but a peer's has this address, for good: programs cache it, also across sleep and in golden snapshots. */
export const captureAddress = '127.0.0.2';

const longestQueryBytes = 512;
const ttlSeconds = 5;
const codes = { fine: 0, serverFailure: 2, noSuchName: 3 };

type Preparation = (hostname: string) => Promise<string | undefined>;

function parse(datagram: Buffer): Packet | undefined {
  try {
    return datagram.length <= longestQueryBytes ? decode(datagram) : undefined;
  } catch {
    return undefined;
  }
}

async function outcomeOf(
  hostname: string | undefined,
  type: string,
  prepare: Preparation,
): Promise<{ code: number; address?: string }> {
  if (!hostname) return { code: codes.noSuchName };
  if (type !== 'A') return { code: codes.fine };
  try {
    const address = await prepare(hostname);
    return { code: address ? codes.fine : codes.noSuchName, address };
  } catch {
    return { code: codes.serverFailure };
  }
}

/**
 * Answers a query without asking anyone. `prepare` makes an address ready for the name and gives it, or
 * nothing if there is no such name. Undefined for what is no query.
 */
export async function answerQuery(datagram: Buffer, prepare: Preparation): Promise<Buffer | undefined> {
  const { id, type, questions = [] } = parse(datagram) ?? {};
  const [question] = questions;
  if (type !== 'query' || !question || questions.length > 1) return undefined;
  const hostname = hostnameOf(question.name);
  const { code, address } = await outcomeOf(hostname, question.type, prepare);
  return encode({
    id,
    type: 'response',
    flags: AUTHORITATIVE_ANSWER | RECURSION_DESIRED | RECURSION_AVAILABLE | code,
    questions,
    answers: address ? [{ type: 'A', name: question.name, ttl: ttlSeconds, data: address }] : [],
  });
}
