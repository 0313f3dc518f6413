import { mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { create } from '@bufbuild/protobuf';
import { ObjectRefSchema, TagScope } from '#protocol';
import { atespace, eventually, ref, refusalOf, temporaryDirectory, useInstallation } from '#test-harness';

const extraStore = temporaryDirectory();
const site = useInstallation({
  env: { TORPOR_EXTRA_STORES: `s3://saves/shop=${pathToFileURL(extraStore)}` },
});

/** The sizes of the objects below `snapshots/`, by key. One may go while this looks. */
function stored(store = join(site.torpor.data, 'store')) {
  const keys = readdirSync(store, { recursive: true })
    .map(String)
    .filter((key) => /^snapshots\/.+\/./.test(key));
  return Object.fromEntries(keys.map((key) => [key, statSync(join(store, key)).size]));
}
const totalOf = (sizes: Record<string, number>) => Object.values(sizes).reduce((sum, size) => sum + size, 0);

let goldenObjects: Record<string, number>;
beforeAll(() => {
  goldenObjects = stored();
});
afterEach(async () => {
  await site.deleteActors();
  for (const { metadata } of (await site.api.control.listTags({ atespace })).tags)
    await deleteTag(`${metadata?.name}`);
  // Without a sweep: events alone must get everything collected.
  await eventually(() => expect(stored()).toEqual(goldenObjects));
});

const suspend = (name: string) => site.api.control.suspendActor({ actor: ref(name) });
const deleteTag = (name: string) => site.api.control.deleteTag({ tag: ref(name) });
const createTag = (name: string, actor: string, scope = TagScope.ATESPACE) =>
  site.api.control.createTag({ tag: { metadata: ref(name), sourceActor: ref(actor), scope } });
const clone = (name: string, tag: string, metadata = ref(name), template = 'workbench') =>
  site.api.control.createActor({ actor: { metadata, actorTemplate: ref(template), sourceTag: ref(tag) } });

async function countedTwice(name: string) {
  await site.createActor(name);
  await site.count(name);
  await site.count(name);
  await suspend(name);
}

it('wakes a clone intact after its source and the tag are deleted and collected, having copied nothing', async () => {
  await countedTwice('a');
  const before = await eventually(stored);
  const tag = await createTag('t', 'a');
  const b = await clone('b', 't');
  expect(stored()).toEqual(before);
  expect(tag.status?.snapshot?.snapshotUri).toBe(`torpor://default/atespaces/test/tags/${tag.metadata?.uid}`);
  expect(b.status?.externalSnapshot).toEqual(tag.status?.snapshot);

  await site.api.control.deleteActor({ actor: ref('a') });
  await deleteTag('t');
  expect(await site.torpor.cli('gc')).toMatchObject({ code: 0 });
  // So that the workers' caches cannot hide a loss.
  await site.restart();
  expect(await site.count('b')).toEqual({ memory: 3, file: 3 });
});

it('keeps a tag as it was while its source and its clones go their own ways', async () => {
  await countedTwice('a');
  await createTag('t', 'a');
  await clone('b', 't');
  for (const name of ['a', 'b']) {
    expect(await site.count(name)).toEqual({ memory: 3, file: 3 });
    expect((await suspend(name)).actor?.status?.externalSnapshot?.snapshotUri).toContain('/actors/');
  }
  await site.api.storage.collectGarbage({});
  await clone('c', 't');
  expect(await site.count('c')).toEqual({ memory: 3, file: 3 });
});

it("either refuses a create that races the tag's deletion, or wakes it", async () => {
  await countedTwice('source');
  let holder = 'source';
  for (let round = 0; round < 8; round++) {
    await createTag('t', holder);
    await site.api.control.deleteActor({ actor: ref(holder) });
    const creation = clone(`clone-${round}`, 't').then(
      () => 'created',
      ({ code }) => code,
    );
    for (let read = 0; read < round; read++)
      await site.api.control.getAtespace({ atespace: { name: atespace } });
    await deleteTag('t');
    const outcome = await creation;
    await site.api.storage.collectGarbage({});

    holder = `clone-${round}`;
    if (outcome === 'created') {
      const { objects } = (await site.commitsOf('actor', ref(holder))).at(-1)?.state.snapshot ?? {};
      expect(Object.keys(stored())).toEqual(
        expect.arrayContaining(objects.filter((key: string) => key.startsWith('snapshots/'))),
      );
    } else {
      expect(outcome).toBe('FAILED_PRECONDITION');
      expect(await refusalOf(site.getActor(holder))).toMatchObject({ code: 'NOT_FOUND' });
      await countedTwice(holder);
    }
  }
  expect(await site.count(holder)).toEqual({ memory: 3, file: 3 });
});

it('follows the rules of tags', async () => {
  const { control } = site.api;
  const reasonOf = async (call: Promise<unknown>) => (await refusalOf(call)).reason;
  await site.createActor('a');
  await site.api.settings.applyActorSettings({ settings: { metadata: ref('a'), start: 'boot' } });
  expect(await reasonOf(createTag('t', 'nobody'))).toBe('NOT_FOUND');
  expect(await reasonOf(createTag('t', 'a'))).toBe('NO_SNAPSHOT');
  await site.count('a');
  expect(await refusalOf(createTag('t', 'a'))).toMatchObject({
    code: 'FAILED_PRECONDITION',
    reason: 'ACTOR_RUNNING',
  });
  await suspend('a');
  const tag = await createTag('t', 'a');
  expect(await reasonOf(createTag('t', 'a'))).toBe('ALREADY_EXISTS');
  expect((await control.listTags({ atespace })).tags).toEqual([tag]);

  await control.createAtespace({ atespace: { metadata: { name: 'other' } } });
  await site.createTemplate('second', { workerSelector: { matchLabels: { no: 'such' } } });
  const abroad = { atespace: 'other', name: 'b' };
  expect(await reasonOf(clone('b', 'nonesuch'))).toBe('TAG_MISSING');
  expect(await reasonOf(clone('b', 't', ref('b'), 'second'))).toBe('TAG_OF_OTHER_TEMPLATE');
  expect(await reasonOf(clone('b', 't', abroad))).toBe('TAG_NOT_PUBLISHED');

  expect(
    await reasonOf(control.updateTag({ tag: { ...tag, sourceActor: create(ObjectRefSchema, ref('b')) } })),
  ).toBe('IMMUTABLE_FIELD');
  const published = await control.updateTag({ tag: { ...tag, scope: TagScope.PUBLISHED } });
  expect(published).toMatchObject({
    scope: TagScope.PUBLISHED,
    status: tag.status,
    metadata: { version: 2n },
  });
  expect(await reasonOf(control.updateTag({ tag }))).toBe('VERSION_MISMATCH');
  const b = await clone('b', 't', abroad);
  expect(await reasonOf(control.updateActor({ actor: { ...b, sourceTag: undefined } }))).toBe(
    'IMMUTABLE_FIELD',
  );
  await control.deleteActor({ actor: abroad });
});

it('sweeps away what an upload left behind, and only counts it on a dry run', async () => {
  await site.api.storage.collectGarbage({});
  const orphan = join(site.torpor.data, 'store/snapshots/abandoned');
  mkdirSync(orphan);
  writeFileSync(join(orphan, '0123456789abcdef'), Buffer.alloc(2048));
  writeFileSync(join(orphan, '.partial-0123456789abcdef'), Buffer.alloc(1024));

  expect((await site.torpor.cli('gc', '--dry-run')).stdout).toBe(
    'Would delete 2 objects, 3072 bytes (3KiB).\n',
  );
  expect(JSON.parse((await site.torpor.cli('gc', '-o', 'json')).stdout)).toEqual({
    objects: '2',
    bytes: '3072',
  });
  expect(stored()).toEqual(goldenObjects);
});

it("keeps a long-lived actor's storage within twice its snapshot, and the workers clean after it", async () => {
  await site.createActor('a');
  await site.api.settings.applyActorSettings({ settings: { metadata: ref('a'), start: 'boot' } });
  const ownBytes = () => totalOf(stored()) - totalOf(goldenObjects);
  // Always the same buffer, so that the snapshot itself does not grow.
  const scribble = (file: number) =>
    site.run(
      'a',
      `fs.writeFileSync("/data/${file}", require("crypto").randomFillSync(globalThis.scrap ??= Buffer.alloc(2 ** 21)))`,
    );
  for (const file of [0, 1, 2, 3]) await scribble(file);
  await suspend('a');
  const whole = ownBytes();

  for (let round = 0; round < 10; round++) {
    await scribble(round % 3);
    await suspend('a');
    await eventually(() =>
      expect(Object.keys(stored()).filter((key) => key.endsWith('manifest'))).toHaveLength(2),
    );
    await eventually(() => expect(ownBytes()).toBeLessThan(2 * whole));
  }

  await site.deleteActors();
  const onWorkers = (folder: string) =>
    ['worker-0', 'worker-1'].flatMap((worker) =>
      readdirSync(join(site.torpor.data, 'workers', worker, folder)),
    );
  // Each cache may keep the golden snapshot.
  await eventually(() => expect([onWorkers('captures'), onWorkers('cache').length <= 2]).toEqual([[], true]));
});

it('keeps snapshots in the configured store that a location names, and all others in the default one', async () => {
  const located = (storageLocation: string) => ({ snapshotConfig: { storageLocation } });
  await site.readyTemplate('elsewhere', located('s3://saves/shopping'));
  expect(stored(extraStore)).toEqual({});
  await site.api.control.deleteActorTemplate({ actorTemplate: ref('elsewhere') });
  await eventually(() => expect(stored()).toEqual(goldenObjects));

  await site.readyTemplate('shop', located('s3://saves/shop/eu/'));
  await site.createActor('a', 'shop');
  await site.count('a');
  await site.restart();
  expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
  expect(stored()).toEqual(goldenObjects);
  expect(stored(extraStore)).not.toEqual({});

  await site.deleteActors();
  await site.api.control.deleteActorTemplate({ actorTemplate: ref('shop') });
  await eventually(() => expect(stored(extraStore)).toEqual({}));
});
