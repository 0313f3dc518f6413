import { createHash, randomBytes } from 'node:crypto';
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { createClient } from '@connectrpc/connect';
import { Client as Postgres } from 'pg';
import { auditStreamName } from '#audit';
import { atespaceOwnedKinds } from '#domain';
import { EventLog } from '#event-store';
import { packImage } from '#images';
import { Nats, patternOf } from '#messaging';
import { AuditOutcome, connect, paged, TagScope, type TorporClient, uploadImage } from '#sdk';
import {
  collect,
  eventually,
  processesOf,
  ref,
  refusalOf,
  temporaryDirectory,
  useInstallation,
  whileStopped,
} from '#test-harness';
import { packageRoot } from '#toolchain';
import { publicServices } from '../apps/api-gateway/src/public-api.js';
import { streamsRequests, streamsResponses } from '../apps/api-gateway/src/transport/api-call.js';
import { resolveTarget } from '../libs/sdk/src/target.js';
import { openTransport } from '../libs/sdk/src/transport.js';
import { sampleRequest } from './sample-requests.js';

const site = useInstallation({ args: ['--workers', '1'], env: { TORPOR_LEASE_SECONDS: '60' } });
const { pidOf } = processesOf(site);
const closers: (() => unknown)[] = [];
let log: EventLog;

beforeAll(async () => {
  const nats = await Nats.connect(site.torpor.connection().nats);
  closers.push(() => nats.connection.close());
  log = await EventLog.open(nats);
});
afterAll(() => Promise.all(closers.map((close) => close())));

const createAtespace = (name: string) =>
  site.api.control.createAtespace({ atespace: { metadata: { name } } });
const createActor = ({ control }: TorporClient, atespace: string, name: string, more = {}) =>
  control.createActor({ actor: { metadata: { atespace, name }, actorTemplate: ref('workbench'), ...more } });

/** A new atespace, and a user of the same name who is its admin. */
async function tenant(name: string, user = name) {
  await createAtespace(name);
  const policies = [{ policy: 'admin', atespace: name }];
  await site.api.access.createUser({ user: { metadata: { name: user }, policies } });
  const { secret } = await site.api.access.createToken({ user });
  const client = connect({ endpoint: site.torpor.connection().grpc, token: secret });
  closers.push(client.close);
  return client;
}

const entriesOf = (filter: object, { audit } = site.api) =>
  collect(
    paged(
      (page) => audit.listAuditEntries({ ...page, ...filter }),
      ({ entries }) => entries,
    ),
  );

/** Oldest first. */
const linesOf = async (filter: object, client?: TorporClient) =>
  (await entriesOf(filter, client))
    .reverse()
    .map(
      (it) =>
        `${it.principal} ${it.action} ${it.resource} ${it.atespace}/${it.resourceRef} ${AuditOutcome[it.outcome]}`,
    );

async function torpor(...words: string[]) {
  const { code, stdout, stderr } = await site.torpor.cli(...words);
  expect([code, stderr]).toEqual([0, '']);
  return stdout;
}

async function sql(text: string) {
  const postgres = new Postgres(site.torpor.connection().postgres);
  await postgres.connect();
  return (await postgres.query(text).finally(() => postgres.end())).rows;
}

function pack(text: string, programs: string[] = []) {
  const directory = join(temporaryDirectory(), 'app');
  cpSync(join(packageRoot(), 'test/programs/workbench'), directory, { recursive: true });
  writeFileSync(join(directory, 'own'), text);
  return packImage({ directory, programs, scratch: temporaryDirectory() });
}

describe('the audit record', () => {
  let ann: TorporClient;

  it('has each change, failure and denial once, with its principal', async () => {
    ann = await tenant('ann');
    const metadata = { atespace: 'ann', name: 'one' };
    await refusalOf(createActor(ann, 'ann', 'one'));
    await createActor(site.api, 'ann', 'one');
    await ann.control.getActor({ actor: metadata });
    await ann.settings.applyActorSettings({ settings: { metadata, port: 81 } });
    await ann.control.deleteActor({ actor: metadata });
    await refusalOf(ann.control.deleteActor({ actor: metadata }));
    await refusalOf(ann.control.deleteActor({ actor: { ...metadata, name: "x'%\n\0" } }));

    expect(await linesOf({ atespace: 'ann' })).toEqual([
      'root create atespace ann/ann SUCCESS',
      'root create actor ann/one SUCCESS',
      'user:ann apply actor ann/one SUCCESS',
      'user:ann delete actor ann/one SUCCESS',
      'user:ann delete actor ann/one ERROR',
      "user:ann delete actor ann/x'%\n\uFFFD ERROR",
    ]);
    expect(await linesOf({ principal: 'user:ann', outcome: AuditOutcome.DENIED })).toEqual([
      'user:ann create template test/ DENIED',
    ]);
    expect(await linesOf({ resourceRef: "x'%\n\uFFFD" })).toHaveLength(1);
    expect(await linesOf({ resourceRef: '%' })).toEqual([]);
  });

  it('is paged, bounded in time, and the same when its index is built again', async () => {
    const entries = await entriesOf({});
    expect(await entriesOf({ pageSize: 3 })).toEqual(entries);
    const [untilTime, sinceTime] = [entries[1]?.timestamp, entries[3]?.timestamp];
    expect(await entriesOf({ sinceTime, untilTime })).toEqual(entries.slice(2, 4));
    expect((await refusalOf(site.api.audit.listAuditEntries({ pageToken: 'x' }))).reason).toBe(
      'INVALID_PAGE_TOKEN',
    );
    await sql('truncate audit_checkpoint, audit');
    expect(await entriesOf({})).toEqual(entries);
  });

  it('is shown by the CLI', async () => {
    expect(
      await torpor('audit', '--ref', 'ann/one', '--action', 'delete', '--outcome', 'error', '--since', '1h'),
    ).toMatch(/^TIME .*\n\S+ +user:ann +delete +actor +ann +one +error +NOT_FOUND\n$/);
    expect((await site.torpor.cli('audit', '--resource', 'secrets')).stderr).toContain(
      'Did you mean "secret"?',
    );
  });

  it('shows a tenant its own atespace, and nothing of an earlier one of that name', async () => {
    const sinceItsCreation = (await entriesOf({ atespace: 'ann' })).slice(0, -1);
    expect(await entriesOf({ pageSize: 2 }, ann)).toEqual(sinceItsCreation);
    expect((await refusalOf(entriesOf({ atespace: 'test' }, ann))).code).toBe('PERMISSION_DENIED');
    await site.api.control.deleteAtespace({ atespace: { name: 'ann' } });
    const heir = await tenant('ann', 'heir');
    await createActor(site.api, 'ann', 'two');
    for (const filter of [{}, { atespace: 'ann' }])
      expect(await linesOf(filter, heir)).toEqual(['root create actor ann/two SUCCESS']);
  });

  it('cannot be cut', async () => {
    await expect(log.manager.streams.deleteMessage(auditStreamName, 1)).rejects.toThrow(/not permitted/);
    await expect(log.manager.streams.purge(auditStreamName)).rejects.toThrow(/not permitted/);
  });

  it('lets nothing change and reveals nothing while it cannot be written', async () => {
    const { secrets } = site.api;
    await secrets.createSecret({ secret: { metadata: ref('key'), stringData: { name: 'hidden-value' } } });
    const reveal = () => secrets.revealSecret({ secret: ref('key') });
    await reveal();
    await log.manager.streams.update(auditStreamName, { max_msg_size: 1 });
    const refusals = await Promise.all([createAtespace('unrecorded'), reveal()].map(refusalOf)).finally(() =>
      log.manager.streams.update(auditStreamName, { max_msg_size: -1 }),
    );
    expect(refusals).toMatchObject([{ reason: 'AUDIT_UNAVAILABLE' }, { reason: 'AUDIT_UNAVAILABLE' }]);
    expect(await linesOf({ resource: 'secret' })).toEqual([
      'root create secret test/key SUCCESS',
      'root reveal secret test/key SUCCESS',
    ]);
    expect((await entriesOf({})).flatMap(({ metadata }) => Object.values(metadata))).not.toContain(
      'hidden-value',
    );
    expect(await site.commitsOf('atespace', { atespace: '', name: 'unrecorded' })).toEqual([]);
  });
});

describe('an image', () => {
  let [owner, rival]: TorporClient[] = [];
  let image: Awaited<ReturnType<typeof pack>>;
  const createTemplate = (name: string, reference: string) =>
    rival.control.createActorTemplate({
      actorTemplate: site.templateSpec(name, { metadata: { atespace: 'rival', name } }, { image: reference }),
    });

  beforeAll(async () => {
    [owner, rival] = [await tenant('owner'), await tenant('rival')];
    image = await pack('private');
    await uploadImage(owner, image, 'owner');
  });

  it('cannot be listed, deleted or run by whoever knows its digest', async () => {
    const { reference } = image;
    const { images } = await rival.images.listImages({});
    expect(images.map(({ reference }) => reference)).toEqual([site.image]);
    const refusals = [
      rival.images.deleteImage({ atespace: 'owner', reference }),
      rival.images.deleteImage({ reference: site.image }),
      createTemplate('by-reference', reference),
    ];
    for (const { code } of await Promise.all(refusals.map(refusalOf))) expect(code).toBe('PERMISSION_DENIED');

    await createTemplate('renamed', `example.com/other@${reference.split('@')[1]}`);
    await createActor(rival, 'rival', 'renamed', { actorTemplate: { atespace: 'rival', name: 'renamed' } });
    const { message } = await refusalOf(
      rival.control.resumeActor({ actor: { atespace: 'rival', name: 'renamed' } }),
    );
    expect(message).toContain('TORPOR_REGISTRIES');
  });

  it('is not had by naming its blobs, but by sending them', async () => {
    const manifest = readFileSync(image.blobs.at(-1).path);
    const digest = `sha256:${createHash('sha256').update(manifest).digest('hex')}`;
    for (const digests of [[digest], image.blobs.map(({ digest }) => digest)]) {
      const { uploadId } = await rival.images.startUpload({
        atespace: 'rival',
        reference: image.reference,
        digests,
      });
      async function* pieces() {
        yield { atespace: 'rival', uploadId, digest, data: manifest };
      }
      await rival.images.uploadBlob(pieces());
      expect((await refusalOf(rival.images.finishUpload({ atespace: 'rival', uploadId }))).reason).toBe(
        'IMAGE_NOT_FOUND',
      );
    }
    expect(await uploadImage(owner, image, 'owner')).toEqual([]);
    expect(await uploadImage(rival, image, 'rival')).not.toEqual([]);
    expect((await rival.images.listImages({ atespace: 'rival' })).images).toMatchObject([
      { reference: image.reference },
    ]);
  });

  it('goes with its atespace', async () => {
    await site.api.control.deleteAtespace({ atespace: { name: 'owner' } });
    const { images } = await site.api.images.listImages({});
    expect(images.map(({ atespace }) => atespace).sort()).toEqual(['', 'rival']);
  });
});

describe('a purge', () => {
  const atespace = 'doomed';
  const own = (name: string) => ({ atespace, name });
  const marker = randomBytes(12).toString('hex');
  const countsOf = (counts: { what: string; count: bigint | string }[]) =>
    Object.fromEntries(counts.map(({ what, count }) => [what, Number(count)]));
  const filesUnder = (directory: string) =>
    readdirSync(join(site.torpor.data, directory), { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => join(parentPath, name));
  const run = (target: string, body: string) =>
    site.json('', { path: '/run', method: 'POST', body, headers: { 'ate-target-actor': target } });
  const subjectsIn = async (filter: string, stream = 'TORPOR_EVENTS') =>
    Object.keys(
      (await log.manager.streams.info(stream, { subjects_filter: '>' })).state.subjects ?? {},
    ).filter((subject) => subject.includes(filter));

  it('removes something of every kind that an atespace owns, and leaves no trace', async () => {
    const { control, access, purge } = site.api;
    const snapshotsBefore = filesUnder('store/snapshots');
    const client = await tenant(atespace, 'customer');
    const rules = [atespace, 'test'].map((atespace) => ({ resource: 'actor', verbs: ['get'], atespace }));
    await access.createPolicy({ policy: { metadata: { name: 'both' }, rules } });
    await site.api.quotas.applyQuota({ quota: { metadata: { name: atespace }, actors: 10 } });

    const metadata = own('values');
    const { secret } = await client.secrets.createSecret({ secret: { metadata, stringData: { marker } } });
    const { configMap } = await client.configMaps.createConfigMap({
      configMap: { metadata, data: { marker } },
    });

    const { registry } = await client.registries.createRegistry({
      registry: { metadata, host: new URL(site.torpor.connection().http).host },
      login: { username: 'ann', password: marker },
    });

    await client.webhooks.createWebhook({
      webhook: { metadata, url: `http://localhost:1/${marker}`, disabled: true },
    });

    const image = await pack(marker, ['node']);
    const ownBlobs = await uploadImage(client, image, atespace);
    await client.images.startUpload({ atespace, reference: image.reference, digests: [ownBlobs[0].digest] });
    const volumes = [
      { name: 'data', durableDir: {} },
      { name: 'work', externalVolumeTemplate: { capacity: '8Mi', storageClassName: 'default' } },
    ];
    const container = {
      image: image.reference,
      env: [{ name: 'MARKER', value: marker }],
      volumeMounts: volumes.map(({ name }) => ({ name, mountPath: `/${name}` })),
    };
    const template = await client.control.createActorTemplate({
      actorTemplate: site.templateSpec('app', { metadata: own('app'), volumes }, container),
    });
    const traces = [marker, `${template.metadata?.uid}`, ...ownBlobs.map(({ digest }) => digest.slice(-64))];
    for (const name of ['asleep', 'paused', 'running']) {
      const actor = await createActor(client, atespace, name, { actorTemplate: own('app') });
      traces.push(`${actor.metadata?.uid}`);
      await run(
        `${atespace}/${name}`,
        `(console.log('${marker}'), ['/data/m', '/work/m'].map((path) => fs.writeFileSync(path, '${marker}')))`,
      );
    }
    await control.suspendActor({ actor: own('asleep') });
    await site.api.timeline.checkpointActor({ actor: own('asleep'), note: marker });
    await control.pauseActor({ actor: own('paused') });
    await site.api.operations.startOperation({
      atespace,
      spec: { all: true, action: { case: 'release', value: {} } },
    });
    await control.createTag({
      tag: { metadata: own('saved'), sourceActor: own('asleep'), scope: TagScope.ATESPACE },
    });
    const { status } = await control.getActor({ actor: own('asleep') });
    await site.api.volumes.createVolumeSnapshot({
      volumeSnapshot: { metadata, sourceVolume: status?.actorVolumes[0].volumeContext.volume },
    });
    await site.api.timers.createTimer({
      timer: { metadata, actor: 'asleep', cron: '0 0 29 2 *', request: { body: marker, method: 'POST' } },
    });
    await site.api.stacks.applyStack({
      stack: { metadata, roles: [{ name: 'none', template: 'app', replicas: 0, labels: { marker } }] },
    });

    const dry = await purge.purgeAtespace({ atespace: { name: atespace }, dryRun: true });
    const counts = countsOf(dry.removed);
    // A new kind fails here until this test makes one of it.
    expect(atespaceOwnedKinds.map(({ name }) => name).filter((name) => !counts[name])).toEqual([]);
    expect(counts).toMatchObject({
      actor: 3,
      grant: 2,
      quota: 1,
      'snapshot-keys': 1,
      blobs: ownBlobs.length,
    });
    const tracesOnDisk = () =>
      ['store', 'workers']
        .flatMap(filesUnder)
        .filter((path) => traces.some((trace) => path.includes(trace)) || path.endsWith('/app/own'))
        .map((path) => relative(site.torpor.data, path));
    expect(tracesOnDisk()).not.toEqual([]);
    const markedLogFiles = () => filesUnder('nats').filter((path) => readFileSync(path).includes(marker));
    expect(markedLogFiles()).not.toEqual([]);
    expect(await run(`${atespace}/running`, 'process.env.MARKER')).toBe(marker);
    expect((await refusalOf(client.purge.purgeAtespace({ atespace: { name: atespace } }))).code).toBe(
      'PERMISSION_DENIED',
    );

    const uid = `${(await control.getAtespace({ atespace: { name: atespace } })).metadata?.uid}`;
    const owners = [uid, ...[secret, configMap, registry].map((made) => `${made?.metadata?.uid}`)];
    const inVault = () =>
      Promise.all(owners.map(async (owner) => (await subjectsIn(owner, 'KV_TORPOR_VAULT')).length));
    expect(await inVault()).toEqual([1, 1, 1, 1]);

    const report = await torpor('purge', 'atespace', atespace);
    expect(report).toMatch(
      /^REMOVED .*\nactor +3\b.*\nKEPT .*\naudit-entries +[1-9].*\natespace doomed purged\n$/s,
    );
    expect(report).not.toMatch(/stays? in|is away/);

    expect(tracesOnDisk()).toEqual([]);
    await eventually(async () => expect(await inVault()).toEqual([0, 0, 0, 0]));
    expect(filesUnder('store/snapshots')).toEqual(snapshotsBefore);
    expect(await subjectsIn(`.${atespace}.`)).toEqual([]);
    expect(await subjectsIn(`${template.metadata?.uid}`)).toEqual([]);
    expect(markedLogFiles()).toEqual([]);
    for (const { table_name: table } of await sql(
      "select table_name from information_schema.columns where column_name = 'atespace' and table_name <> 'audit'",
    ))
      expect([table, await sql(`select 1 from "${table}" where atespace = '${atespace}'`)]).toEqual([
        table,
        [],
      ]);
    expect(
      (await site.commitsOf('user', { atespace: '', name: 'customer' })).at(-1).state.attachments,
    ).toBeUndefined();
    expect((await site.commitsOf('policy', { atespace: '', name: 'both' })).at(-1).state.rules).toHaveLength(
      1,
    );
    const purges = await entriesOf({ atespace, action: 'purge', principal: 'root' });
    expect(purges.map(({ message }) => message)).toEqual(['', 'dry run']);
    const stored = await entriesOf({ atespace, resourceRef: image.reference, action: 'finish' });
    expect(stored).toHaveLength(1);
  });

  it('ends and is on record though all services die, and leaves borrowers working', async () => {
    const { control, purge } = site.api;
    const lender = (name: string) => ({ atespace: 'lender', name });
    await createAtespace('lender');
    await createActor(site.api, 'lender', 'source');
    await run('lender/source', "globalThis.word = 'lent'");
    await control.suspendActor({ actor: lender('source') });
    await control.createTag({
      tag: { metadata: lender('saved'), sourceActor: lender('source'), scope: TagScope.PUBLISHED },
    });
    await createActor(site.api, 'test', 'borrower', { sourceTag: lender('saved') });
    await control.resumeActor({ actor: lender('source') });
    const request = { atespace: { name: 'lender' } };
    const kept = countsOf((await purge.purgeAtespace({ ...request, dryRun: true })).kept);
    expect([kept['snapshot-objects'] > 0, kept['snapshot-keys']]).toEqual([true, 1]);

    await whileStopped([pidOf('worker-0')], async () => {
      void purge.purgeAtespace(request).catch(() => {});
      await eventually(async () =>
        expect(
          (await site.commitsOf('atespace', { atespace: '', name: 'lender' })).at(-1).state.purging,
        ).toBe(true),
      );
      expect((await refusalOf(createActor(site.api, 'lender', 'late'))).code).toBe('FAILED_PRECONDITION');
      // One process runs the gateway and all other services.
      process.kill(pidOf('api-gateway'), 'SIGKILL');
    });
    await eventually(async () =>
      expect((await refusalOf(control.getAtespace(request))).code).toBe('NOT_FOUND'),
    );
    expect(await subjectsIn('.lender.')).toEqual([]);
    expect(await linesOf({ outcome: AuditOutcome.UNKNOWN })).toEqual([
      'root purge atespace lender/lender UNKNOWN',
    ]);
    expect(await run('test/borrower', 'word')).toBe('lent');
  });

  it('leaves an installation that is consistent, and whose log can be replayed', async () => {
    expect((await refusalOf(site.api.purge.purgeAtespace({ atespace: { name: 'ate-golden' } }))).reason).toBe(
      'ATESPACE_RESERVED',
    );
    expect((await collect(site.api.log.verifyLog({}))).flatMap(({ mismatches }) => mismatches)).toEqual([]);
    await collect(site.api.log.replayProjection({ projection: 'catalog' }));
    expect(await site.api.check.check({ deep: true })).toMatchObject({ findings: [], consistent: true });
    expect((await site.api.log.listFailedMessages({})).messages).toEqual([]);
  });
});

it('records every method that does more than read', async () => {
  const { transport, close } = openTransport(resolveTarget({ data: site.torpor.data }), {});
  closers.push(close);
  const [latest] = await entriesOf({});
  const methods = publicServices.flatMap(({ methods }) => methods);
  const changes = methods.filter(
    ({ name }) => !/^(Get|List|Search|Describe|Read(?!File)|Resolve|Verify|Watch|Check$|WhoAmI)/.test(name),
  );
  for (const method of changes) {
    const request = sampleRequest(method, site, { atespace: 'absent', name: method.name.toLowerCase() });
    const call = createClient(method.parent, transport)[method.localName] as (request: unknown) => never;
    async function* streamed() {
      yield request;
    }
    const answer = call(streamsRequests(method) ? streamed() : request);
    await (streamsResponses(method) ? collect(answer) : answer).catch(() => {});
  }
  const entries = (await entriesOf({ sinceTime: latest?.timestamp })).reverse().slice(1);
  expect(entries.map(({ metadata }) => metadata.method)).toEqual(changes.map(patternOf));
  expect(entries.filter(({ principal }) => principal !== 'root')).toMatchObject([
    { action: 'mint', principal: 'anonymous' },
    { action: 'bootstrap', principal: 'anonymous', metadata: { source: '127.0.0.1' } },
  ]);
});
