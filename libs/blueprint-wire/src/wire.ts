import { createHmac, randomUUID, timingSafeEqual } from 'node:crypto';
import { type DescMessage, fromJsonString, type MessageShape, toJsonString } from '@bufbuild/protobuf';
import { messageOf, TorporError } from '#errors';
import {
  type BlueprintAnswer,
  BlueprintAnswerSchema,
  type BlueprintCall,
  BlueprintCallSchema,
} from '#protocol/public';

// Both ends of a call to a blueprint. Each direction is signed per Standard Webhooks, and an answer fits one call only.

/** With names in lower case. */
export type WireHeaders = Readonly<Record<string, string | string[] | undefined>>;

export type Signed = { headers: Record<string, string>; body: string };

export const maxCallBytes = 4 * 1024 * 1024;
export const maxAnswerBytes = 256 * 1024;

const callPrefix = 'call_';
const clockToleranceSeconds = 300;
/** The message goes on in binary, whose decoders count a level of JSON more than once, and stop at 100. */
const recursionLimit = 30;
const longestCause = 300;

const headerOf = (headers: WireHeaders, name: string): string => String(headers[`webhook-${name}`] ?? '');

const stampOfCall = (call: WireHeaders): string => `${headerOf(call, 'id')}.${headerOf(call, 'timestamp')}.`;

const stampOfAnswer = (call: WireHeaders): string => `answer_${stampOfCall(call)}`;

function signatureOf(secret: string, stamp: string, body: Buffer | string): string {
  const key = Buffer.from(secret.trim().replace(/^whsec_/, ''), 'base64');
  // Anyone could sign with an empty key, as from a variable that is not set.
  if (key.length < 16) {
    const message =
      'That is no secret of a blueprint. "torpor create blueprint" prints one, which begins with whsec_.';
    throw new TorporError({ code: 'INVALID_ARGUMENT', reason: 'BAD_BLUEPRINT_SECRET', message });
  }
  return `v1,${createHmac('sha256', key).update(stamp).update(body).digest('base64')}`;
}

const signedBy = (secrets: string[], stamp: string, body: string): Signed['headers'] => ({
  'content-type': 'application/json',
  'webhook-signature': secrets.map((secret) => signatureOf(secret, stamp, body)).join(' '),
});

function isSigned(secrets: string[], stamp: string, headers: WireHeaders, body: Buffer | string): boolean {
  const given = headerOf(headers, 'signature')
    .split(' ')
    .map((each) => Buffer.from(each));
  return secrets
    .map((secret) => Buffer.from(signatureOf(secret, stamp, body)))
    .some((right) => given.some((each) => each.length === right.length && timingSafeEqual(each, right)));
}

const forged = (message: string): TorporError =>
  new TorporError({ code: 'UNAUTHENTICATED', reason: 'BAD_SIGNATURE', message });

function parse<Desc extends DescMessage>(
  schema: Desc,
  body: Buffer | string,
  ignoreUnknownFields: boolean,
): MessageShape<Desc> {
  try {
    return fromJsonString(schema, new TextDecoder().decode(Buffer.from(body)), {
      ignoreUnknownFields,
      recursionLimit,
    });
  } catch (error) {
    // A parser's message quotes the text, which may hold a connection detail.
    const cause = messageOf(error).replace(/(from JSON).*/s, '$1');
    const detail = /(key "[\w-]{1,63}" is unknown|maximum recursion depth of \d+ reached)$/.exec(
      messageOf(error),
    )?.[0];
    const message = `The body is no ${schema.name}: ${cause.slice(0, longestCause)}${detail ? `: ${detail}` : ''}.`;
    throw new TorporError({ code: 'INVALID_ARGUMENT', reason: 'BAD_BODY', message });
  }
}

export function writeCall(secrets: string[], call: BlueprintCall): Signed {
  const body = toJsonString(BlueprintCallSchema, call);
  const stamp = {
    'webhook-id': callPrefix + randomUUID(),
    'webhook-timestamp': String(Math.floor(Date.now() / 1000)),
  };
  return { headers: { ...stamp, ...signedBy(secrets, stampOfCall(stamp), body) }, body };
}

/** Fails with UNAUTHENTICATED unless one of the secrets signed it lately. It skips the fields of a newer Torpor. */
export function readCall(secrets: string[], headers: WireHeaders, body: Buffer | string): BlueprintCall {
  if (
    !isSigned(secrets, stampOfCall(headers), headers, body) ||
    !headerOf(headers, 'id').startsWith(callPrefix)
  )
    throw forged("The call is not signed with this blueprint's secret.");
  if (!(Math.abs(Date.now() / 1000 - Number(headerOf(headers, 'timestamp'))) <= clockToleranceSeconds))
    throw forged(`The call's time is over ${clockToleranceSeconds} s off. Check both clocks.`);
  return parse(BlueprintCallSchema, body, true);
}

export function writeAnswer(secrets: string | string[], call: WireHeaders, answer: BlueprintAnswer): Signed {
  const body = toJsonString(BlueprintAnswerSchema, answer);
  return { headers: signedBy([secrets].flat(), stampOfAnswer(call), body), body };
}

/** An unknown field is refused, since it may change what the answer asks for. */
export function readAnswer(
  secrets: string[],
  call: WireHeaders,
  headers: WireHeaders,
  body: Buffer | string,
): BlueprintAnswer {
  if (!isSigned(secrets, stampOfAnswer(call), headers, body))
    throw forged("The answer is not signed for this call with the blueprint's secret.");
  return parse(BlueprintAnswerSchema, body, false);
}
