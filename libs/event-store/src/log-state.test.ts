import { Nats } from '#messaging';
import { never, startServers, type TestServers, wholeLog } from '#test-harness';
import { EventLog, type LogEntry, LogReader, LogState } from './index.js';

let servers: TestServers<'nats'>;
let nats: Nats;
let log: EventLog;

beforeAll(async () => {
  servers = await startServers(['nats']);
  nats = await Nats.connect(servers.nats);
  log = await EventLog.open(nats);
});
afterAll(async () => {
  await nats?.connection.close();
  await servers?.stop();
});

const write = (atespace: string, index: number) =>
  log.client.publish(`torpor.events.actor.${atespace}.a${index}`, '{}');

it("gives each subject's last message as of one sequence, once, while they are written", async () => {
  const count = 1200;
  await Promise.all(Array.from({ length: count }, (_, index) => write(index % 10 ? 'own' : 'other', index)));
  let isOver = false;
  const writers = [0, 1, 2, 3].map(async () => {
    while (!isOver) await write('own', Math.floor(Math.random() * count * 1.1));
  });
  const readings: { end: number; sequences: number[] }[] = [];
  for (let round = 0; round < 5; round++) {
    const sequences: number[] = [];
    const take = ({ sequence }: LogEntry) => sequences.push(sequence);
    const end = await new LogState(log, new LogReader(log, nats)).each('torpor.events.*.own.*', never, take);
    readings.push({ end, sequences });
  }
  isOver = true;
  await Promise.all(writers);

  const own = (await wholeLog(log)).filter(({ subject }) => subject.includes('.own.'));
  expect(new Set(readings.map(({ end }) => end)).size).toBe(5);
  for (const { end, sequences } of readings) {
    const last = new Map(
      own.filter(({ sequence }) => sequence <= end).map((entry) => [entry.subject, entry.sequence]),
    );
    expect(sequences).toEqual([...last.values()].sort((one, other) => one - other));
  }
});
