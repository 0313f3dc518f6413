import { relayed } from './subscriber-requests.js';

const inbox = 'torpor.subscriber.a.in.x1';
const api = (action: string, consumer = 'subscriber-a') =>
  `$JS.API.CONSUMER.${action}.TORPOR_EVENTS.${consumer}`;

function relay(wanted: string, body: unknown = {}, reply: string | undefined = inbox) {
  const next = relayed({
    subject: `torpor.subscriber.a.out.${wanted}`,
    reply,
    data: Buffer.from(JSON.stringify(body)),
  });
  return next && { ...next, data: JSON.parse(next.data.toString()) };
}

const refusal = { subject: inbox, data: { error: { code: 403, description: expect.any(String) } } };

it.each([api('MSG.NEXT'), api('INFO'), api('DELETE'), '$JS.ACK.TORPOR_EVENTS.subscriber-a.1.2.3.4.5'])(
  'passes on %s, but only with an answer to its own inbox',
  (subject) => {
    expect(relay(subject, { batch: 1 })).toEqual({ subject, reply: inbox, data: { batch: 1 } });
    for (const reply of ['torpor.events.actor.a.b', 'torpor.subscriber.b.in.x1', `${inbox}@x`])
      expect(relay(subject, {}, reply)).toBeUndefined();
  },
);

it.each([
  api('MSG.NEXT', 'subscriber-ab'),
  api('CREATE', 'subscriber-ab'),
  api('DELETE', 'collect-after-actor'),
  '$JS.ACK.TORPOR_EVENTS.subscriber-ab.1.2.3.4.5',
  '$JS.API.CONSUMER.CREATE.KV_TORPOR_VAULT.subscriber-a',
  '$JS.API.STREAM.PURGE.TORPOR_EVENTS',
  'torpor.events.actor.a.b',
])('refuses %s', (subject) => expect(relay(subject)).toEqual(refusal));

it('makes a durable pull consumer of its own name, whatever the request names', () => {
  const config = {
    name: 'other',
    durable_name: 'other',
    filter_subject: 'torpor.events.tag.>',
    mem_storage: false,
  };
  expect(relay(`${api('CREATE')}.torpor.events.tag.>`, { stream_name: 'KV_TORPOR_VAULT', config })).toEqual({
    subject: api('CREATE'),
    reply: inbox,
    data: {
      stream_name: 'TORPOR_EVENTS',
      config: { durable_name: 'subscriber-a', filter_subject: config.filter_subject },
    },
  });
  // NATS reads the keys in any case.
  for (const key of ['deliver_subject', 'Deliver_Subject'])
    expect(relay(api('CREATE'), { config: { [key]: 'torpor.events.actor.a.b' } })).toEqual(refusal);
});
