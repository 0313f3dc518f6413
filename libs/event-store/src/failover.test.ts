import { create } from '@bufbuild/protobuf';
import { atespaceKind, atespaces, globalRef } from '#domain';
import { Background, Nats } from '#messaging';
import { AtespaceReopenedSchema } from '#protocol';
import { ManagedProcess, reserveFreePort, untilClusterHasFormed } from '#servers';
import { eventually, temporaryDirectory, wholeLog } from '#test-harness';
import { ensureToolchain } from '#toolchain';
import { EventLog, LogReader, Reactions, Resources, streamName, subjectOf } from './index.js';

type Member = { name: string; server: ManagedProcess; url: string };

const members: Member[] = [];
const connections: Nats[] = [];
const background = new Background();
/** Each is connected to the member with its index. */
let logs: EventLog[];

async function startMembers(urls: string[], routes: string[], directories: string[]) {
  const { natsServer } = await ensureToolchain({ only: ['natsServer'] });
  await Promise.all(members.splice(0).map(({ server }) => server.stop()));
  for (const [index, route] of routes.entries()) {
    const [name, client] = [`n${index}`, urls[index]];
    const server = new ManagedProcess(name, {
      argv: [
        'setpriv',
        '--pdeathsig=KILL',
        natsServer.path,
        '--jetstream',
        `--store_dir=${directories[index]}`,
        `--name=${name}`,
        '--addr=127.0.0.1',
        `--port=${new URL(client).port}`,
        '--cluster_name=test',
        `--cluster=${route}`,
        `--routes=${routes}`,
      ],
      env: process.env,
      readyLine: /Server is ready/,
      stopSignal: 'SIGKILL',
    });
    members.push({ name, server, url: client });
  }
  await Promise.all(members.map(({ server }) => server.untilReady()));
}

beforeAll(async () => {
  const url = async () => `nats://127.0.0.1:${(await reserveFreePort()).port}`;
  const [urls, routes] = [await Promise.all([url(), url(), url()]), await Promise.all([url(), url(), url()])];
  const directories = urls.map(() => temporaryDirectory());
  const start = () => startMembers(urls, routes, directories);
  await start();
  await untilClusterHasFormed({ servers: urls }, start);
  for (const { url } of members) connections.push(await Nats.connect(url, { replicas: 3 }));
  logs = await Promise.all(connections.map((nats) => EventLog.open(nats)));
});
afterAll(async () => {
  await background.onModuleDestroy();
  await Promise.all(connections.map(({ connection }) => connection.close()));
  await Promise.all(members.map(({ server }) => server.stop()));
});

it('gives one identity to replicas that race to make the log', async () => {
  const { id } = await EventLog.open(connections[0]);
  expect(logs.map((log) => log.id)).toEqual([id, id, id]);
});

it('loses, doubles and hides no write while the leader is frozen, and after it thaws', async () => {
  const { cluster } = await logs[0].manager.streams.info(streamName);
  const leader = members.findIndex(({ name }) => name === cluster?.leader);
  const log = logs[(leader + 1) % 3];
  const resources = new Resources(log);
  const target = globalRef('counted');
  const touch = () => resources.change(atespaceKind, target, () => [create(AtespaceReopenedSchema)]);
  await resources.execute(atespaceKind, target, (state) =>
    atespaces.createAtespace(state, { ...target, uid: 'u' }),
  );

  const read: number[] = [];
  const reacted = new Set<number>();
  background.keep('Reading', async (signal) => {
    for await (const batch of new LogReader(log, log.nats).batches({ after: read.at(-1) ?? 0 }, signal))
      read.push(...batch.map(({ sequence }) => sequence));
  });
  new Reactions(log, background).add({
    name: 'test',
    kind: atespaceKind,
    when: () => true,
    run: async ({ sequence }) => reacted.add(sequence),
  });
  await eventually(() => expect([read.length, reacted.size]).toEqual([1, 1]));

  let acknowledged = 1;
  const write = async () => {
    for (let count = 0; count < 10; count++) {
      await touch();
      if (++acknowledged === 8) process.kill(Number(members[leader].server.pid), 'SIGSTOP');
    }
  };
  await Promise.all([write(), write(), write()]);

  // These wait in the frozen server's socket, and it may answer them before it learns that it was replaced.
  const subject = subjectOf(atespaceKind, target);
  const throughOldLeader = Promise.all([logs[leader].last(subject), logs[leader].lastSequence()]);
  await log.nats.connection.flush();
  process.kill(Number(members[leader].server.pid), 'SIGCONT');
  const sequences = (await wholeLog(log)).map(({ sequence }) => sequence);
  const [last, lastSequence] = await throughOldLeader;

  expect(sequences).toHaveLength(acknowledged);
  expect([last?.sequence, lastSequence]).toEqual([sequences.at(-1), sequences.at(-1)]);
  await eventually(() => expect(read).toEqual(sequences));
  await eventually(() => expect(reacted).toEqual(new Set(sequences)));
});
