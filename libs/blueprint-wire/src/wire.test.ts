import { randomBytes } from 'node:crypto';
import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import { Webhook } from 'standardwebhooks';
import { BlueprintAnswerSchema, BlueprintCallSchema, CallBlueprintResponseSchema } from '#protocol';
import { readAnswer, readCall, writeAnswer, writeCall } from './wire.js';

const [secret, other] = [0, 1].map(() => `whsec_${randomBytes(32).toString('base64')}`);
const call = create(BlueprintCallSchema, { blueprint: 'team', parameters: { näme: ['✓', 1] } });
const answer = create(BlueprintAnswerSchema, {
  answer: { case: 'hook', value: { next: { case: 'done', value: true } } },
});

/** As a server in another language would. */
const answerBy = ({ headers }, body: string) => ({
  'webhook-signature': new Webhook(secret).sign(
    `answer_${headers['webhook-id']}`,
    new Date(headers['webhook-timestamp'] * 1000),
    body,
  ),
});

afterEach(() => jest.useRealTimers());

it('signs a call so that a library of Standard Webhooks verifies it, with either secret', () => {
  const { headers, body } = writeCall([other, secret], call);
  expect(new Webhook(secret).verify(body, headers)).toMatchObject({ blueprint: 'team' });
  expect(readCall([`${other}\r\n`], headers, Buffer.from(body))).toEqual(call);
});

it('refuses a call that is changed, signed by another, unsigned or old', () => {
  const { headers, body } = writeCall([secret], call);
  expect(() => readCall([secret], headers, body.replace('team', 'tame'))).toThrow(/not signed/);
  expect(() => readCall([other], headers, body)).toThrow(/not signed/);
  expect(() => readCall([secret], {}, body)).toThrow(/not signed/);
  expect(() => readCall([''], headers, body)).toThrow(/no secret of a blueprint/);
  jest.useFakeTimers({ now: Date.now() + 302_000 });
  expect(() => readCall([secret], headers, body)).toThrow(/Check both clocks/);
});

it('takes an answer for its own call only, and no call for an answer', () => {
  const [first, second] = [writeCall([secret], call), writeCall([secret], call)];
  const { headers, body } = writeAnswer(secret, first.headers, answer);
  expect(readAnswer([other, secret], first.headers, headers, body)).toEqual(answer);
  expect(() => readAnswer([secret], second.headers, headers, body)).toThrow(/not signed/);
  expect(() => readAnswer([secret], first.headers, first.headers, first.body)).toThrow(/not signed/);
  const asCall = { ...first.headers, ...headers, 'webhook-id': `answer_${first.headers['webhook-id']}` };
  expect(() => readCall([secret], asCall, body)).toThrow(/not signed/);
});

it.each([
  ['{"rendering": {"details": [{"value": "hunter2"}]}}', /SecretText/],
  ['{"rendering": hunter2}', /BlueprintAnswer/],
  ['{"rendering": {"detials": "hunter2"}}', /key "detials" is unknown/],
])('says what is wrong with %s, and quotes no value', (body, cause) => {
  const sent = writeCall([secret], call);
  const read = () => readAnswer([secret], sent.headers, answerBy(sent, body), body);
  expect(read).toThrow(cause);
  expect(read).not.toThrow(/hunter2/);
});

it('takes no answer that is too deep to be passed on', () => {
  const sent = writeCall([secret], call);
  const passOn = (levels: number) => {
    const spec = `${'{"a":'.repeat(levels)}1${'}'.repeat(levels)}`;
    const body = `{"rendering": {"composition": {"innerResources": [{"spec": ${spec}}]}}}`;
    const response = create(CallBlueprintResponseSchema, {
      answer: readAnswer([secret], sent.headers, answerBy(sent, body), body),
    });
    return fromBinary(CallBlueprintResponseSchema, toBinary(CallBlueprintResponseSchema, response));
  };
  expect(passOn(24).answer.answer.case).toBe('rendering');
  expect(() => passOn(30)).toThrow(/The body is no BlueprintAnswer.*recursion/);
});
