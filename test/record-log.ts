// Not a test: `npm run record-log` runs it, to record the log of a real run as this version's fixture.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { allKinds } from '#domain';
import { commitJsonOf, EventLog, parseSubject } from '#event-store';
import { Nats } from '#messaging';
import { TagScope } from '#protocol';
import {
  atespace,
  eventually,
  logFixtures,
  ref,
  temporaryDirectory,
  useInstallation,
  wholeLog,
} from '#test-harness';
import { packageRoot } from '#toolchain';

const site = useInstallation({ args: ['--workers', '2', '--slots', '2'] });
const actor = ref('a');

async function torpor(...words: string[]) {
  const { code, stderr } = await site.torpor.cli(...words);
  if (code !== 0) throw new Error(stderr);
}

async function lifecycle() {
  const { control, operator, settings } = site.api;
  await site.createActor('a');
  await site.count('a');
  await control.resumeActor({ actor });
  await control.pauseActor({ actor });
  await settings.applyActorSettings({ settings: { metadata: actor, checkpointEvery: '1s' } });
  await site.count('a');
  await eventually(async () => expect(await site.eventsOf('a')).toContain('ActorCheckpointed'));
  await settings.deleteActorSettings({ actor });
  await site.call('a', { path: '/exit' });
  await site.untilState('a', 'CRASHED');
  await control.revertActor({ actor });
  await operator.restartActor({ actor });
  await site.api.timeline.checkpointActor({ actor, name: 'restarted' });
  await site.api.timeline.rewindActor({ actor, point: 'restarted' });
  await site.api.timeline.forkActor({ actor, names: ['twin'], point: 'undo' });
  await control.suspendActor({ actor });
}

async function settingsAndHolds() {
  const { control, operator, settings } = site.api;
  await settings.applyTemplateSettings({ settings: { metadata: ref('workbench'), public: true } });
  await control.updateActor({
    actor: {
      ...(await site.getActor('a')),
      workerSelector: { $typeName: 'ateapi.Selector', matchLabels: { 'torpor/worker': 'worker-0' } },
    },
  });
  await operator.holdActor({ actor });
  await operator.releaseActor({ actor });
  await operator.holdAtespace({ atespace: { name: atespace } });
  await operator.releaseAtespace({ atespace: { name: atespace } });
  await control.createActorEgressPolicy({ actor, egressPolicy: { metadata: ref('default') } });
  await control.deleteActorEgressPolicy({ actor });
}

async function tagsAndDeletions() {
  const { control, images, storage } = site.api;
  const tag = await control.createTag({
    tag: { metadata: ref('t'), sourceActor: actor, scope: TagScope.ATESPACE },
  });
  await control.updateTag({ tag: { ...tag, scope: TagScope.PUBLISHED } });
  await control.createActor({
    actor: { metadata: ref('b'), actorTemplate: ref('workbench'), sourceTag: ref('t') },
  });
  await control.deleteActor({ actor: ref('b') });
  await site.createActor('b');
  await control.deleteTag({ tag: ref('t') });
  await site.readyTemplate('broken', {}, { command: ['/missing'] });
  await control.deleteActorTemplate({ actorTemplate: ref('broken') });
  await control.createAtespace({ atespace: { metadata: { name: 'brief' } } });
  await control.deleteAtespace({ atespace: { name: 'brief' } });
  const directory = temporaryDirectory();
  writeFileSync(join(directory, 'note'), 'An image that nothing uses.');
  await images.deleteImage({ reference: await site.pack(directory, []) });
  await storage.collectGarbage({});
  await torpor('backup', join(temporaryDirectory(), 'backup'));
}

async function workers() {
  await site.api.control.drainWorker({ worker: { name: 'worker-1' } });
  await site.api.control.deleteWorker({ worker: { name: 'worker-1' } });
  await site.count('a');
}

it('records a log', async () => {
  for (const act of [lifecycle, settingsAndHolds, tagsAndDeletions, workers]) await act();

  const nats = await Nats.connect(site.torpor.connection().nats);
  const entries = await wholeLog(await EventLog.open(nats));
  const messages = entries.map((entry) => ({ subject: entry.subject, commit: commitJsonOf(entry) }));
  await nats.connection.close();

  const { version } = JSON.parse(readFileSync(join(packageRoot(), 'package.json'), 'utf8'));
  const file = join(logFixtures, `${version}.jsonl`);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, messages.map((message) => `${JSON.stringify(message)}\n`).join(''));
  expect(new Set(messages.map(({ subject }) => parseSubject(subject).kind))).toEqual(
    new Set(allKinds.map(({ name }) => name)),
  );
}, 600_000);
