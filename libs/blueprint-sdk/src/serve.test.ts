import { randomBytes } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { maxCallBytes, readAnswer, writeCall } from '#blueprint-wire';
import { BlueprintCallSchema } from '#protocol';
import { type BlueprintServer, defineBlueprint, serveBlueprints } from './index.js';

const [first, second, stranger] = [1, 2, 3].map(() => `whsec_${randomBytes(32).toString('base64')}`);
const ran = jest.fn();
const named = (name: string) =>
  defineBlueprint(name).step('name', ({ status }) => {
    ran();
    status.set('name', name);
  });
const call = create(BlueprintCallSchema, { question: { case: 'render', value: {} } });

let server: BlueprintServer;
beforeAll(async () => {
  server = await serveBlueprints([named('one'), named('two')], { secrets: [first, second] });
});
afterAll(() => server.close());

async function post(path: string, request: { headers?: Record<string, string>; body: string }) {
  const response = await fetch(server.url + path, { method: 'POST', ...request });
  return {
    status: response.status,
    headers: Object.fromEntries(response.headers),
    body: await response.text(),
  };
}

it("picks the blueprint by the path's end, and signs with the caller's secret alone", async () => {
  const signed = writeCall([second], call);
  const { headers, body } = await post('/behind/a/proxy/two/?x=1', signed);
  expect(readAnswer([second], signed.headers, headers, body).answer.value).toMatchObject({
    outputs: { name: 'two' },
  });
  expect(() => readAnswer([first], signed.headers, headers, body)).toThrow('not signed');
});

it('runs no step for a call that it refuses, and says why', async () => {
  ran.mockClear();
  const signed = writeCall([first], call);
  expect(await post('/one', writeCall([stranger], call))).toMatchObject({ status: 401 });
  expect(await post('/one', { ...signed, body: `${signed.body} ` })).toMatchObject({ status: 401 });
  expect(await post('/three', { body: '{}' })).toMatchObject({ status: 401 });
  expect(await post('/three', signed)).toMatchObject({
    status: 404,
    body: expect.stringContaining('/one or /two'),
  });
  expect(await post('/one', writeCall([first], create(BlueprintCallSchema)))).toMatchObject({ status: 400 });
  expect(await post('/one', { body: ' '.repeat(maxCallBytes + 1) })).toMatchObject({ status: 413 });
  expect((await fetch(`${server.url}/one`)).status).toBe(405);
  expect(ran).not.toHaveBeenCalled();
});

it.each([[[]], [['']], [[undefined]], [[first, 'password']]])(
  'does not start with the secrets %#',
  async (secrets) => {
    await expect(serveBlueprints([named('one')], { secrets })).rejects.toThrow('torpor create blueprint');
  },
);

it('does not start with two blueprints of one name', async () => {
  await expect(serveBlueprints([named('one'), named('one')], { secrets: [first] })).rejects.toThrow(
    'Rename one',
  );
});
