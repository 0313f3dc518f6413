import { Credentials } from './credentials.js';

const actor = { atespace: 'shop', name: 'a', uid: '1' };
const secret = { value: Buffer.from('k'), secret: { ...actor, name: 'llm' }, version: 1n, key: 'key' };
const credential = { header: 'Key', prefix: '', credentialUri: 'ate-secret://torpor/llm/key' };

function setUp() {
  const record = jest.fn().mockResolvedValue(undefined);
  const credentials = new Credentials({ current: async () => secret }, { record });
  return {
    record,
    inject: (hostname) => credentials.headerFor({ actor, hostname, atespace: 'shop', credential }),
  };
}

it('audits so many hosts of an actor, and the rest as one', async () => {
  const { record, inject } = setUp();
  const hosts = Array.from({ length: 100 }, (_, index) => `n${index}.outside.test`);
  await Promise.all([...hosts, ...hosts].map(inject));
  expect(record.mock.calls.map(([{ metadata }]) => metadata.hostname)).toEqual([...hosts.slice(0, 16), '*']);
});

it('gives out no value until its entry is written', async () => {
  const { record, inject } = setUp();
  record.mockRejectedValueOnce(new Error('No record.'));
  const outcomes = await Promise.allSettled([inject('a.test'), inject('a.test')]);
  expect(outcomes.map(({ status }) => status)).toEqual(['rejected', 'rejected']);
  expect(await inject('a.test')).toEqual({ name: 'Key', value: 'k' });
  expect(record).toHaveBeenCalledTimes(2);
});
