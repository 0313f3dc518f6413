import {
  AUTHORITATIVE_ANSWER,
  decode,
  encode,
  type Packet,
  RECURSION_AVAILABLE,
  RECURSION_DESIRED,
} from 'dns-packet';
import { hostnameOf } from '#egress';

/** Every name has this address, for good: programs cache it, also across sleep and in golden snapshots. */
export const captureAddress = '127.0.0.2';

const longestQueryBytes = 512;
const ttlSeconds = 5;
const codes = { fine: 0, serverFailure: 2, noSuchName: 3 };

function parse(datagram: Buffer): Packet | undefined {
  try {
    return datagram.length <= longestQueryBytes ? decode(datagram) : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Answers a query without asking anyone. The address is given out only once `prepare` has made it ready for
 * that name. Undefined for what is no query.
 */
export async function answerQuery(
  datagram: Buffer,
  prepare: (hostname: string) => Promise<void>,
): Promise<Buffer | undefined> {
  const { id, type, questions = [] } = parse(datagram) ?? {};
  const [question] = questions;
  if (type !== 'query' || !question || questions.length > 1) return undefined;
  const hostname = hostnameOf(question.name);
  const wantsAddress = hostname && question.type === 'A';
  const isReady =
    wantsAddress &&
    (await prepare(hostname).then(
      () => true,
      () => false,
    ));
  const code = !hostname ? codes.noSuchName : wantsAddress && !isReady ? codes.serverFailure : codes.fine;
  return encode({
    id,
    type: 'response',
    flags: AUTHORITATIVE_ANSWER | RECURSION_DESIRED | RECURSION_AVAILABLE | code,
    questions,
    answers: isReady ? [{ type: 'A', name: question.name, ttl: ttlSeconds, data: captureAddress }] : [],
  });
}
