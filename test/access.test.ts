import { once } from 'node:events';
import { cpSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { DescMethod } from '@bufbuild/protobuf';
import { createClient } from '@connectrpc/connect';
import { Client, credentials, Metadata, status } from '@grpc/grpc-js';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { Client as Postgres } from 'pg';
import WebSocket from 'ws';
import { packImage } from '#images';
import { AuditOutcome, TagScope } from '#protocol';
import { connect, listActors, paged, type TorporClient, uploadImage } from '#sdk';
import { collect, eventually, Installation, ref, refusalOf, temporaryDirectory } from '#test-harness';
import { packageRoot } from '#toolchain';
import { publicServices } from '../apps/api-gateway/src/public-api.js';
import { streamsRequests, streamsResponses } from '../apps/api-gateway/src/transport/api-call.js';
import { resolveTarget } from '../libs/sdk/src/target.js';
import { openTransport } from '../libs/sdk/src/transport.js';
import { sampleRequest } from './sample-requests.js';

const site = new Installation();
const closers: (() => unknown)[] = [];
const issuerKeys = generateKeyPair('ES256');
let issuer: string;

const provider = createServer(async ({ url }, response) => {
  const keys = [{ ...(await exportJWK((await issuerKeys).publicKey)), kid: 'k' }];
  response.end(JSON.stringify(url === '/keys' ? { keys } : { issuer, jwks_uri: `${issuer}/keys` }));
});

beforeAll(async () => {
  await once(provider.listen(0, '127.0.0.1'), 'listening');
  issuer = `http://127.0.0.1:${(provider.address() as AddressInfo).port}`;
  await site.start({
    args: ['--workers', '1'],
    env: { TORPOR_OIDC_ISSUER: issuer, TORPOR_OIDC_AUDIENCE: 'torpor', TORPOR_INGRESS_RATE_LIMIT: '3' },
  });
  const folder = join(temporaryDirectory(), 'protocols');
  cpSync(join(packageRoot(), 'test/programs/protocols'), folder, { recursive: true });
  cpSync(join(packageRoot(), 'node_modules/ws'), join(folder, 'node_modules/ws'), { recursive: true });
  await site.readyTemplate('protocols', {}, { image: await site.pack(folder, ['node']) });
  for (const name of ['web', 'rpc']) await site.createActor(name, 'protocols');
  await site.api.settings.applyActorSettings({ settings: { metadata: ref('rpc'), port: 50051 } });
  await createAtespace('other');
});

afterAll(async () => {
  for (const close of closers) close();
  await site.stop();
  provider.close();
});

const createAtespace = (name: string) =>
  site.api.control.createAtespace({ atespace: { metadata: { name } } });
const createActor = ({ control }: TorporClient, atespace: string, name: string, more = {}) =>
  control.createActor({ actor: { metadata: { atespace, name }, actorTemplate: ref('protocols'), ...more } });

/** From "POLICY" or "POLICY@ATESPACE". */
const attachment = (written: string) => ({ policy: written.split('@')[0], atespace: written.split('@')[1] });

/** From "RESOURCE:VERBS" or "RESOURCE:VERBS@ATESPACE". */
function policy(name: string, ...written: string[]) {
  const rules = written
    .map((rule) => rule.split(/[:@]/))
    .map(([resource, verbs, atespace]) => ({ resource, verbs: verbs?.split(','), atespace }));
  return { policy: { metadata: { name }, rules } };
}

function clientWith(token: string) {
  const client = connect({ endpoint: site.torpor.connection().grpc, token });
  closers.push(client.close);
  return client;
}

async function tokenFor(user: string, ttlSeconds = 0) {
  const { secret, token } = await site.api.access.createToken({ user, ttlSeconds });
  return { ...clientWith(secret), secret, name: `${token?.metadata?.name}` };
}

async function userWith(name: string, ...policies: string[]) {
  await site.api.access.createUser({ user: { metadata: { name }, policies: policies.map(attachment) } });
  return tokenFor(name);
}

const codeOf = (call: Promise<unknown>) =>
  call.then(
    () => 'OK',
    ({ code }) => code,
  );

const denialsOf = (principal: string) => site.auditEntries({ principal, outcome: AuditOutcome.DENIED });

describe('every method', () => {
  const methods = publicServices.flatMap(({ methods }) => methods);
  const callers: Record<string, string> = { none: '' };

  beforeAll(async () => {
    const revoked = await userWith('revoked', 'admin');
    await revoked.access.revokeToken({ name: revoked.name });
    callers.revoked = revoked.secret;
    callers.reader = (await userWith('reader', 'readonly')).secret;
    callers.stranger = (await userWith('stranger', 'admin@other')).secret;
    callers.tenant = (await userWith('tenant', 'readwrite@test')).secret;
  });

  async function outcomeOf(method: DescMethod, request: object, token: string, endpoint: string) {
    const { transport, close } = openTransport(
      { ...resolveTarget({ endpoint, token: 'unused' }), token },
      {},
    );
    const call = createClient(method.parent, transport)[method.localName] as (request: unknown) => never;
    async function* streamed() {
      yield request;
    }
    try {
      const answer = call(streamsRequests(method) ? streamed() : request);
      // A watch never ends.
      if (method.name === 'Watch') await (answer as AsyncIterable<unknown>)[Symbol.asyncIterator]().next();
      else await (streamsResponses(method) ? collect(answer) : answer);
      return 'let in';
    } catch (error) {
      const { code, message } = error as { code: string; message: string };
      if (['INTERNAL', 'UNKNOWN', 'UNAVAILABLE', 'UNIMPLEMENTED'].includes(code))
        return `${code}: ${message}`;
      return ['UNAUTHENTICATED', 'PERMISSION_DENIED'].includes(code) ? code : 'let in';
    } finally {
      close();
    }
  }

  // These go by a method's name alone, and know nothing of the gateway's rules.
  const onlyReads = /^(Get|List|Search|Describe|Read|Resolve|Verify|Watch|Check$|WhoAmI)/;
  const showsOnlyOwn = /^(WhoAmI|ListAtespaces|GetStorageClass|ListStorageClasses)$/;
  const aboutTenantsThings =
    /Actor|History|Point|Template|Tag|Timer|Operation|Stack|Usage|Volume|Image|Upload|Secret|ConfigMap|Registr|Webhook|^Watch$|^ReadEvents$|^GetAtespace$|^GetQuota$|^ListAudit/;
  const beyondReadwrite = /Blueprint|Worker|Mint|Hold|Release|Reveal|Purge|^RequestActorSuspend$/;

  function expectedOf({ name, parent }: DescMethod) {
    const isInside = /^(Exec|File)Service$/.test(parent.name);
    const refusal = name === 'MintActorCertificate' ? 'UNAUTHENTICATED' : 'PERMISSION_DENIED';
    const onlyIf = (isLetIn: boolean) => (isLetIn ? 'let in' : refusal);
    const unknown = name === 'Bootstrap' ? refusal : 'UNAUTHENTICATED';
    return {
      none: unknown,
      revoked: unknown,
      reader: onlyIf(!isInside && onlyReads.test(name) && name !== 'ReadActorLogs'),
      stranger: onlyIf(showsOnlyOwn.test(name)),
      tenant: onlyIf(
        isInside || showsOnlyOwn.test(name) || (aboutTenantsThings.test(name) && !beyondReadwrite.test(name)),
      ),
    };
  }

  test.each(methods.map((method, index) => ({ name: method.name, method, index })))(
    '$name lets in only those who may',
    async ({ name, method, index }) => {
      // A name of its own, so that no call finds what another has made.
      const request = sampleRequest(method, site, ref(name.toLowerCase()));
      const { grpc, http } = site.torpor.connection();
      const outcomes: Record<string, string> = {};
      for (const [turn, [caller, token]] of Object.entries(callers).entries())
        outcomes[caller] = await outcomeOf(
          method,
          request,
          token,
          (index + turn) % 2 || method.methodKind === 'bidi_streaming' ? grpc : http,
        );
      expect(outcomes).toEqual(expectedOf(method));
    },
  );

  test('denies alike what exists and what does not, and records that', async () => {
    const { control } = clientWith(`${callers.stranger}`);
    const get = (atespace: string, name: string) =>
      refusalOf(control.getActor({ actor: { atespace, name } }));
    const denial = await get('test', 'web');
    expect(await get('test', 'absent')).toEqual(denial);
    expect(await get('absent', 'web')).toEqual({
      ...denial,
      message: denial.message.replace('"test"', '"absent"'),
    });
    const entries = (await denialsOf('user:stranger')).filter(
      ({ atespace, resourceRef }) => atespace === 'test' && resourceRef === 'web',
    );
    expect(entries).toMatchObject([{ action: 'get', resource: 'actor', metadata: { lacks: 'get actor' } }]);
  });
});

describe('a tenant', () => {
  it("cannot read the metrics, which name everyone's templates, unless it calls from the gateway's machine", async () => {
    const scrape = async (headers: Record<string, string>) =>
      (await fetch(`${site.torpor.connection().http}/metrics`, { headers })).status;
    const through = ({ secret }: { secret: string }) =>
      scrape({ via: 'proxy', authorization: `Bearer ${secret}` });
    expect(await scrape({})).toBe(200);
    expect(await scrape({ via: 'proxy' })).toBe(401);
    expect(await through({ secret: 'wrong' })).toBe(401);
    expect(await through(await userWith('nosy', 'admin@other'))).toBe(403);
    expect(await through(await userWith('prometheus', 'readonly'))).toBe(200);
  });

  test('lists and watches its own atespaces alone, and nothing of an earlier one of the same name', async () => {
    await createAtespace('reused');
    const former = await userWith('former', 'admin@reused');
    await createActor(site.api, 'reused', 'old');
    await site.api.control.deleteActor({ actor: { atespace: 'reused', name: 'old' } });
    await former.control.listActors({});
    await site.api.control.deleteAtespace({ atespace: { name: 'reused' } });
    await createAtespace('reused');
    expect(await codeOf(former.control.listActors({}))).toBe('PERMISSION_DENIED');
    expect(await codeOf(former.control.listActors({ atespace: 'reused' }))).toBe('PERMISSION_DENIED');
    expect((await site.api.access.getUser({ name: 'former' })).user?.policies).toEqual([]);

    await createAtespace('zone');
    for (const atespace of ['other', 'reused', 'zone']) await createActor(site.api, atespace, 'one');
    const latter = await userWith('latter', 'readonly@reused', 'readonly@zone');
    const first = await latter.control.listActors({ pageSize: 1 });
    const second = await latter.control.listActors({ pageSize: 1, pageToken: first.nextPageToken });
    expect([...first.actors, ...second.actors].map(({ metadata }) => metadata?.atespace)).toEqual([
      'reused',
      'zone',
    ]);
    expect(second.nextPageToken).toBe('');
    const { atespaces } = await latter.control.listAtespaces({});
    expect(atespaces.map(({ metadata }) => metadata?.name)).toEqual(['reused', 'zone']);
    const events = (await collect(latter.log.readEvents({}))).flatMap(({ events }) => events);
    expect(events.map(({ type, atespace, name }) => `${type} ${atespace}/${name}`)).toEqual([
      'AtespaceCreated /reused',
      'AtespaceCreated /zone',
      ...['reused', 'zone'].flatMap((atespace) => [
        `ActorReserved ${atespace}/one`,
        `ActorCreated ${atespace}/one`,
      ]),
    ]);
  });

  test('needs "use" for the template or tag of another atespace', async () => {
    const { access, control } = site.api;
    await site.call('web', { path: '/healthz' });
    await control.suspendActor({ actor: ref('web') });
    await control.createTag({
      tag: { metadata: ref('saved'), sourceActor: ref('web'), scope: TagScope.PUBLISHED },
    });
    const borrower = await userWith('borrower', 'readwrite@other');
    expect(await codeOf(createActor(borrower, 'other', 'lent'))).toBe('PERMISSION_DENIED');

    await access.createPolicy(policy('lend', 'template:use@test'));
    await access.attachPolicy({ user: 'borrower', attachment: attachment('lend') });
    const actor = await createActor(borrower, 'other', 'lent');
    const clone = () => createActor(borrower, 'other', 'clone', { sourceTag: ref('saved') });
    expect((await refusalOf(clone())).message).toContain('"use" on tag in the atespace "test"');
    const lend = (await access.getPolicy({ name: 'lend' })).policy;
    await access.updatePolicy({
      policy: { ...policy('lend', 'template:use@test', 'tag:use@test').policy, metadata: lend?.metadata },
    });
    await clone();

    await access.deletePolicy({ name: 'lend' });
    const update = (changes: object) =>
      codeOf(
        borrower.control.updateActor({ actor: { ...actor, $typeName: undefined, ...changes } as never }),
      );
    expect(await update({ actorTemplate: ref('another') })).toBe('PERMISSION_DENIED');
    expect(await update({ workerSelector: { matchLabels: { 'a.b/c': 'd.e' } } })).toBe('OK');
    await access.createPolicy(policy('lend', 'template:use@test'));
    expect(await codeOf(createActor(borrower, 'other', 'again'))).toBe('PERMISSION_DENIED');
  });

  test('needs "use" for the image of another atespace, and to upload a shared one', async () => {
    const directory = temporaryDirectory();
    writeFileSync(join(directory, 'private.txt'), 'mine');
    const image = await packImage({ directory, programs: [], scratch: temporaryDirectory() });
    const packer = await userWith('packer', 'readwrite@zone');
    expect(await codeOf(uploadImage(packer, image))).toBe('PERMISSION_DENIED');
    await uploadImage(packer, image, 'zone');

    const { control, images } = await userWith('copier', 'readwrite@test');
    const copy = () =>
      control.createActorTemplate({
        actorTemplate: site.templateSpec('copy', {}, { image: image.reference }),
      });
    expect((await refusalOf(copy())).message).toContain('"use" on image');
    expect((await images.listImages({})).images.map(({ reference }) => reference)).not.toContain(
      image.reference,
    );
    await site.api.access.createPolicy(policy('lend-image', 'image:use@zone'));
    await site.api.access.attachPolicy({ user: 'copier', attachment: attachment('lend-image') });
    await copy();
    await site.untilGolden('copy');
  });

  test("cannot make a borrower's actors public through the template", async () => {
    const { settings } = await userWith('lender', 'admin@test');
    const open = (name: string) =>
      settings.applyTemplateSettings({ settings: { metadata: ref(name), public: true } });
    const { code, message } = await refusalOf(open('protocols'));
    expect([code, message]).toEqual(['PERMISSION_DENIED', expect.stringContaining('"invoke"')]);
    expect(message).not.toContain('other');
    for (const atespace of ['other', 'reused', 'zone'])
      await site.api.access.attachPolicy({ user: 'lender', attachment: { policy: 'readwrite', atespace } });
    await open('protocols');
    await settings.deleteTemplateSettings({ actorTemplate: ref('protocols') });
  });

  test('cannot be given the golden actors, a global thing, or its own hold and quota', async () => {
    expect(await refusalOf(userWith('golden', 'readonly@ate-golden'))).toMatchObject({
      reason: 'ATESPACE_RESERVED',
    });
    for (const rule of [
      'worker:get@test',
      'quota:update@test',
      'quota:get,update@test',
      'hold:delete@test',
      'actors:get',
      'actor:read',
    ])
      expect(await codeOf(site.api.access.createPolicy(policy('pointless', rule)))).toBe('INVALID_ARGUMENT');
    const owner = await userWith('owner', 'admin@test');
    expect(await codeOf(owner.operator.releaseActor({ actor: ref('web') }))).toBe('PERMISSION_DENIED');
    expect(await codeOf(owner.control.deleteAtespace({ atespace: { name: 'test' } }))).toBe(
      'PERMISSION_DENIED',
    );
    expect((await owner.access.listTokens({})).tokens.map(({ user }) => user)).toEqual(['owner']);
  });

  test('is shown no right that it lacks', async () => {
    await site.api.access.createPolicy(
      policy('mixed', 'user:get', 'quota:*', 'atespace:get,delete', 'tag:*'),
    );
    const { access } = await userWith('curious', 'mixed@test');
    expect((await access.whoAmI({})).rules.map(({ resource, verbs }) => `${resource}:${verbs}`)).toEqual([
      'quota:get,list,watch',
      'atespace:get',
      'tag:*',
    ]);
  });

  test("may ask why its own golden build waits, and not about another's", async () => {
    const { uid } =
      (await site.api.control.getActorTemplate({ actorTemplate: ref('protocols') })).metadata ?? {};
    const describe = ({ operator }: TorporClient, name = uid) =>
      refusalOf(operator.describeActor({ actor: { atespace: 'ate-golden', name } }));
    // The build is over, so its actor is gone.
    expect(await describe(await userWith('builder', 'readonly@test'))).toMatchObject({ code: 'NOT_FOUND' });
    const onlooker = await userWith('onlooker', 'readonly@other');
    expect(await describe(onlooker)).toMatchObject({ code: 'PERMISSION_DENIED' });
    expect(await describe(onlooker, 'absent')).toEqual(await describe(onlooker));
  });

  test('needs "invoke" to let an actor inherit "public"', async () => {
    const { access, control, settings: operators } = site.api;
    await access.createPolicy(policy('tinkerer', 'actor:update@test'));
    const tinkerer = await userWith('tinkerer', 'tinkerer');
    const apply = (more: object) =>
      tinkerer.settings.applyActorSettings({ settings: { metadata: ref('shy'), ...more } });
    await operators.applyTemplateSettings({ settings: { metadata: ref('copy'), public: true } });
    await site.createActor('shy', 'protocols');
    const move = async () => {
      const { metadata } = await control.getActor({ actor: ref('shy') });
      return tinkerer.control.updateActor({ actor: { metadata, actorTemplate: ref('copy') } });
    };
    expect((await refusalOf(move())).message).toContain('"invoke"');

    await apply({ public: false });
    await move();
    expect((await refusalOf(apply({ port: 81 }))).message).toContain('"invoke"');
    const dropping = tinkerer.settings.deleteActorSettings({ actor: ref('shy') });
    expect((await refusalOf(dropping)).message).toContain('"invoke"');
    await apply({ port: 81, public: false });
  });
});

test('nobody grants more than they hold, by any route', async () => {
  await site.api.access.createPolicy(policy('helpdesk', 'user:*', 'token:*', 'policy:*'));
  const { access } = await userWith('helpdesk', 'helpdesk', 'readwrite@test');
  await userWith('boss', 'admin');
  const user = async (name: string) => (await access.getUser({ name })).user;
  const create = (name: string, ...policies: string[]) =>
    access.createUser({ user: { metadata: { name }, policies: policies.map(attachment) } });
  const update = async (name: string, changes: object) =>
    access.updateUser({ user: { ...(await user(name)), $typeName: undefined, ...changes } as never });

  await create('junior', 'readonly@test');
  const mine = (await access.createPolicy(policy('mine', 'actor:get,invoke@test'))).policy;
  await access.attachPolicy({ user: 'junior', attachment: attachment('mine') });
  await access.createToken({ user: 'junior' });
  await update('junior', { certificateUris: ['spiffe://example.test/junior'] });

  const attempts = {
    wider: () => access.createPolicy(policy('more', 'actor:get')),
    elsewhere: () => access.createPolicy(policy('more', 'actor:get@other')),
    nowhere: () => access.createPolicy(policy('more', 'actor:get@absent')),
    wildcard: () => access.createPolicy(policy('more', 'secret:*@test')),
    edit: () =>
      access.updatePolicy({ policy: { ...policy('mine', '*:*').policy, metadata: mine?.metadata } }),
    attach: () => access.attachPolicy({ user: 'helpdesk', attachment: attachment('admin@test') }),
    attachEverywhere: () => access.attachPolicy({ user: 'junior', attachment: attachment('readwrite') }),
    newUser: () => create('puppet', 'readonly'),
    updatedUser: () => update('junior', { policies: [attachment('admin')] }),
    token: () => access.createToken({ user: 'boss' }),
    subject: () => update('boss', { oidcIdentities: [{ issuer, subject: 'helpdesk' }] }),
    certificate: () => update('boss', { certificateUris: ['spiffe://example.test/helpdesk'] }),
  };
  for (const [route, attempt] of Object.entries(attempts))
    expect([route, (await refusalOf(attempt())).message]).toEqual([
      route,
      expect.stringContaining('cannot grant it'),
    ]);

  await site.api.access.createPolicy(policy('editor', 'actor:update@test'));
  const { settings } = await userWith('editor', 'editor');
  const opening = settings.applyActorSettings({ settings: { metadata: ref('web'), public: true } });
  expect((await refusalOf(opening)).message).toContain('"invoke"');
});

describe('open streams', () => {
  const headersFor = (name: string, token: string) => ({
    'ate-target-actor': `test/${name}`,
    'torpor-token': token,
  });

  /** Opens one of each kind. Gives how each of them ends. */
  async function openStreams(caller: TorporClient & { secret: string }) {
    const { host } = new URL(site.torpor.connection().ingress);
    const events = caller.log.readEvents({ follow: true })[Symbol.asyncIterator]();
    await events.next();
    const api = codeOf(collect({ [Symbol.asyncIterator]: () => events }));

    const webSocket = new WebSocket(`ws://${host}/`, { headers: headersFor('web', caller.secret) });
    await once(webSocket, 'open');
    const closed = once(webSocket, 'close').then(([code]) => code);

    const { outgoing, response } = site.open('web', {
      path: '/events',
      headers: headersFor('web', caller.secret),
    });
    outgoing.end();
    const long = codeOf(text(await response));

    const grpc = new Client(host, credentials.createInsecure(), { 'grpc.enable_http_proxy': 0 });
    closers.push(() => grpc.close());
    const metadata = new Metadata();
    for (const [name, value] of Object.entries(headersFor('rpc', caller.secret))) metadata.set(name, value);
    const asIs = (bytes: Buffer) => bytes;
    const call = grpc.makeBidiStreamRequest('/test.Test/Echo', asIs, asIs, metadata);
    call.write(Buffer.from('hello'));
    await once(call, 'data');
    const failed = once(call, 'error').then(([{ code }]) => status[code]);
    return { endings: Promise.all([api, failed, closed, long]) };
  }

  beforeAll(async () => {
    for (const name of ['web', 'rpc']) await site.api.control.resumeActor({ actor: ref(name) });
  });

  const access = () => site.api.access;
  test.each([
    ['revoked', 'UNAUTHENTICATED', (_: string, name: string) => access().revokeToken({ name })],
    ['deleted', 'UNAUTHENTICATED', (name: string) => access().deleteUser({ name })],
    [
      'detached',
      'PERMISSION_DENIED',
      (user: string) => access().detachPolicy({ user, attachment: attachment(`${user}@test`) }),
    ],
    [
      'narrowed',
      'PERMISSION_DENIED',
      async (name: string) => {
        const { metadata } = (await access().getPolicy({ name })).policy ?? {};
        await access().updatePolicy({ policy: { ...policy(name, 'actor:get').policy, metadata } });
      },
    ],
  ])('end when their right is %s', async (how, code, takeAway) => {
    const name = `streams-${how}`;
    await access().createPolicy(policy(name, 'actor:watch,invoke'));
    const caller = await userWith(name, `${name}@test`);
    const { endings } = await openStreams(caller);
    await takeAway(name, caller.name);
    expect(await endings).toEqual([code, code, 1001, 'ECONNRESET']);
    const { status } = await site.call('web', {
      path: '/healthz',
      headers: { 'torpor-token': caller.secret },
    });
    expect(status).toBe(code === 'UNAUTHENTICATED' ? 401 : 403);
  });

  test('end when their token expires, and an upload does too', async () => {
    await userWith('brief', 'readwrite');
    const { control, log } = await tokenFor('brief', 1);
    expect(await refusalOf(collect(log.readEvents({ follow: true })))).toMatchObject({
      reason: 'TOKEN_EXPIRED',
    });
    expect(await refusalOf(control.listActors({}))).toMatchObject({ reason: 'TOKEN_EXPIRED' });

    const uploader = await tokenFor('brief');
    const digest = `sha256:${'1'.repeat(64)}`;
    const reference = `${site.image.split('@')[0]}@${digest}`;
    const { uploadId } = await uploader.images.startUpload({ reference, digests: [digest] });
    async function* endless() {
      yield { uploadId, digest, data: Uint8Array.of(1) };
      await site.api.access.revokeToken({ name: uploader.name });
      await new Promise(() => {});
    }
    expect(await codeOf(uploader.images.uploadBlob(endless()))).toBe('UNAUTHENTICATED');
  });

  test('through ingress need "invoke", which tells nothing of what exists', async () => {
    const statusOf = async (name: string, { secret }: { secret: string }) =>
      (await site.call(name, { path: '/healthz', headers: { 'torpor-token': secret } })).status;
    const [inside, outside, looking] = [
      await userWith('inside', 'readwrite@test'),
      await userWith('outside', 'admin@other'),
      await userWith('looking', 'readonly'),
    ];
    expect([await statusOf('web', inside), await statusOf('absent', inside)]).toEqual([200, 404]);
    for (const caller of [outside, looking])
      expect([await statusOf('web', caller), await statusOf('absent', caller)]).toEqual([403, 403]);
    const entries = await denialsOf('user:outside');
    expect(entries.map(({ action, resourceRef }) => `${action} ${resourceRef}`).sort()).toEqual([
      'invoke absent',
      'invoke web',
    ]);
  });
});

test('ingress limits the rate of each principal, and of each address at a public actor', async () => {
  const call = (token: string) => site.call('web', { path: '/healthz', headers: { 'torpor-token': token } });
  const flood = (...tokens: string[]) =>
    eventually(async () => {
      const answers = await Promise.all(
        Array.from({ length: 20 }, (_, n) => call(`${tokens[n % tokens.length]}`)),
      );
      const refused = answers.find(({ status }) => status === 429);
      expect(refused).toMatchObject({
        headers: { 'torpor-reason': 'RATE_LIMITED', 'retry-after': '1' },
        body: expect.stringContaining('"ingressRequests"'),
      });
    });
  const calm = await userWith('calm', 'readwrite');
  await flood((await userWith('hasty', 'readwrite')).secret, (await tokenFor('hasty')).secret);
  await flood((await userWith('unwelcome')).secret);
  await flood('bad');
  expect((await call(calm.secret)).status).toBe(200);
  const asRoot = await Promise.all(Array.from({ length: 20 }, () => site.call('absent')));
  expect(new Set(asRoot.map(({ status }) => status))).toEqual(new Set([404]));

  await site.api.settings.applyActorSettings({ settings: { metadata: ref('web'), public: true } });
  await flood('');
});

describe('text with quotes, wildcards, dots and newlines', () => {
  const odd = `o'x"; drop table access_user; -- %_ a.*.>\r\nx-admin: 1\n\\ ? $1 é`;

  const jwtOf = async (claims: object, key = issuerKeys) =>
    new SignJWT({ iss: issuer, aud: 'torpor', sub: odd, exp: Math.floor(Date.now() / 1000) + 600, ...claims })
      .setProtectedHeader({ alg: 'ES256', kid: 'k' })
      .sign((await key).privateKey);

  test('is an OIDC subject like any other, of one user and one issuer', async () => {
    const { access } = site.api;
    const login = { oidcIdentities: [{ issuer, subject: odd }], certificateUris: [odd] };
    await access.createUser({ user: { metadata: { name: 'federated' }, ...login } });
    expect(await clientWith(await jwtOf({})).access.whoAmI({})).toMatchObject({
      principal: 'user:federated',
      credential: 'oidc',
      rules: [],
    });
    expect(
      (await access.listUsers({})).users.find(({ metadata }) => metadata?.name === 'federated'),
    ).toMatchObject(login);
    expect(
      await refusalOf(access.createUser({ user: { metadata: { name: 'second' }, ...login } })),
    ).toMatchObject({ reason: 'LOGIN_TAKEN' });

    const actorUid = (await site.getActor('web')).metadata?.uid;
    const { actorJwt } = await site.api.control.mintActorJWT({
      actor: ref('web'),
      actorUid,
      audience: ['torpor'],
    });
    const unsigned = `${Buffer.from('{"alg":"none"}').toString('base64url')}.${(await jwtOf({})).split('.')[1]}.`;
    const changes = [
      { sub: '*' },
      { sub: '%' },
      { aud: 'another' },
      { iss: `${issuer}/` },
      { exp: 1 },
      { exp: undefined },
      { 'ate.dev': {} },
    ];
    const bad = [
      actorJwt,
      unsigned,
      await jwtOf({}, generateKeyPair('ES256')),
      ...(await Promise.all(changes.map((claims) => jwtOf(claims)))),
    ];
    for (const jwt of bad) expect(await codeOf(clientWith(jwt).access.whoAmI({}))).toBe('UNAUTHENTICATED');

    await access.deleteUser({ name: 'federated' });
    await access.createUser({ user: { metadata: { name: 'federated' } } });
    expect(await refusalOf(clientWith(await jwtOf({})).access.whoAmI({}))).toMatchObject({
      reason: 'OIDC_SUBJECT_UNKNOWN',
    });
  });

  test('is kept in a description, beside no more of the secret than a hash', async () => {
    await site.api.access.createUser({ user: { metadata: { name: 'described' } } });
    const { secret, token } = await site.api.access.createToken({ user: 'described', description: odd });
    expect((await site.api.access.listTokens({ user: 'described' })).tokens).toMatchObject([
      { description: odd },
    ]);
    const postgres = new Postgres(site.torpor.connection().postgres);
    await postgres.connect();
    const { rows } = await postgres
      .query("select encode(record, 'escape') as record from access_token")
      .finally(() => postgres.end());
    const stored = JSON.stringify([
      rows,
      await site.commitsOf('token', { atespace: '', name: `${token?.metadata?.name}` }),
    ]);
    expect(stored).toContain('drop table');
    expect(stored).not.toContain(secret.slice(-43));
    const forged = secret.slice(0, -43) + 'A'.repeat(43);
    expect(await codeOf(clientWith(forged).access.whoAmI({}))).toBe('UNAUTHENTICATED');
  });

  test.each([odd, 'a.b', '>', 'te%', 'te*', 'test\n'])('is refused as a name or label: %j', async (name) => {
    const { access } = site.api;
    const rules = [{ resource: 'actor', verbs: ['get'], atespace: name }];
    const codes = await Promise.all(
      [
        access.createUser({ user: { metadata: { name } } }),
        access.getToken({ name }),
        access.listTokens({ user: name }),
        access.createPolicy({ policy: { metadata: { name: 'odd' }, rules } }),
        access.attachPolicy({ user: 'described', attachment: { policy: 'admin', atespace: name } }),
        collect(listActors(site.api, { atespace: name })),
        createActor(site.api, 'test', 'odd', { workerSelector: { matchLabels: { key: `${name}*` } } }),
      ].map(codeOf),
    );
    expect(new Set(codes)).toEqual(new Set(['INVALID_ARGUMENT']));
  });
});

test('the built-in policies are listed in their places, and cannot be changed', async () => {
  const { access } = site.api;
  const listed = await collect(
    paged(
      (page) => access.listPolicies({ ...page, pageSize: 2 }),
      ({ policies }) => policies,
    ),
  );
  const names = listed.map(({ metadata }) => metadata?.name);
  expect(names).toEqual([...new Set(names)].sort());
  expect(listed).toEqual((await access.listPolicies({})).policies);
  expect(names).toEqual(expect.arrayContaining(['admin', 'readonly', 'readwrite']));
  expect(await refusalOf(access.createPolicy(policy('admin', 'actor:get')))).toMatchObject({
    reason: 'POLICY_BUILT_IN',
  });
});

test('the CLI takes a user from a manifest to a revoked token', async () => {
  const { cli } = site.torpor;
  const [manifest, tokenFile] = ['access.yaml', 'token'].map((name) => join(temporaryDirectory(), name)) as [
    string,
    string,
  ];
  writeFileSync(
    manifest,
    `kind: User\nmetadata: {name: carol}\npolicies: [{policy: caller, atespace: test}, {policy: caller, atespace: "*"}]\n---\n` +
      `kind: Policy\nmetadata: {name: caller}\nrules: [{resource: actor, verbs: [invoke], atespace: "*"}]\n`,
  );
  expect((await cli('apply', '-f', manifest)).stdout).toBe('policy caller created\nuser carol created\n');
  await cli('attach', 'policy', 'readonly', '--user', 'carol', '-a', 'other');
  const { stdout: secret } = await cli('create', 'token', '--user', 'carol', '--ttl', '1h');
  // As Windows PowerShell redirects it.
  writeFileSync(tokenFile, `\uFEFF${secret.trim()}\r\n`, 'utf16le');
  expect((await cli('whoami', '--token-file', secret.trim())).stderr).toMatch(/^error: --token-file takes/);
  expect((await cli('whoami', '--token-file', tokenFile)).stdout).toMatch(
    /^user:carol, by token \w+, until .*\ntest +actor +invoke\n\* +actor +invoke\nother +\* +get,list,watch\n$/s,
  );
  expect((await cli('revoke', 'token', `${secret.split('_')[1]}`)).code).toBe(0);
  expect(await codeOf(clientWith(secret).access.whoAmI({}))).toBe('UNAUTHENTICATED');
});

test('the log of all this verifies', async () => {
  const responses = await collect(site.api.log.verifyLog({}));
  expect(responses.flatMap(({ mismatches }) => mismatches)).toEqual([]);
  await eventually(async () =>
    expect((await site.api.check.check({ settleSeconds: 1 })).findings).toEqual([]),
  );
});
