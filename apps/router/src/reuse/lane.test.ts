import { TunnelStream } from '#tunnel';
import { busyStreak, type Connection, idleLimitMs, Lane, type Outcome } from './lane.js';

let lane: Lane;
beforeEach(() => {
  jest.useFakeTimers({ doNotFake: ['nextTick'] });
  lane = new Lane();
});
afterEach(() => jest.useRealTimers());

function tunnel() {
  const nothing = () => {};
  const carrier = { write: nothing, end: nothing, resume: nothing, close: nothing, reset: nothing };
  return Object.assign(new TunnelStream({ ...carrier, windUp: nothing }), { takesAnotherRequest: true });
}

const begin = (epoch = 1) => lane.take(epoch) ?? lane.adopt(tunnel());

function receive(stream: TunnelStream) {
  jest.advanceTimersByTime(1);
  stream.receive(Buffer.from('bytes'));
  stream.read();
}

function answer(connection: Connection, outcome: Outcome = 'clean') {
  receive(connection.stream);
  connection.release(connection.mayBeKept ? outcome : 'spent');
  return connection;
}

const requests = (count: number) => Array.from({ length: count }, () => answer(begin()));
const reusesNone = (made: Connection[]) => new Set(made.map(({ stream }) => stream)).size === made.length;

/** Gives the connection that then lies idle. */
function makeBusy() {
  requests(2 * busyStreak + idleLimitMs + 1);
  const { stream } = answer(begin());
  expect(answer(begin()).stream).toBe(stream);
  return stream;
}

it('gives each request of a quiet actor a connection of its own, and asks for none to stay open', () => {
  for (let burst = 0; burst < 5; burst++) {
    for (const { mayBeKept, stream } of requests(busyStreak - 1))
      expect([mayBeKept, stream.destroyed]).toEqual([false, true]);
    jest.advanceTimersByTime(idleLimitMs);
  }
});

it('reuses connections while the actor is busy, and closes them when that ends', () => {
  const stream = makeBusy();
  jest.advanceTimersByTime(1.5 * idleLimitMs);
  expect(stream.destroyed).toBe(true);
  expect(begin().mayBeKept).toBe(false);
});

it('tries the program of a new epoch anew', () => {
  const stream = makeBusy();
  const made = Array.from({ length: idleLimitMs - 1 }, () => answer(begin(2)));
  expect([stream.destroyed, reusesNone(made)]).toEqual([true, true]);
});

it('reuses none of a program that closes after its answers without a word', () => {
  const made = Array.from({ length: 1000 }, () => {
    const connection = answer(begin());
    setTimeout(() => Object.assign(connection.stream, { peerHasEnded: true }), idleLimitMs / 2);
    return connection;
  });
  expect(made.some(({ mayBeKept }) => mayBeKept)).toBe(true);
  expect(reusesNone(made)).toBe(true);
});

it.each([
  ['closes an idle one', (stream: TunnelStream) => Object.assign(stream, { peerHasEnded: true })],
  ['sends more on an idle one', receive],
  ['drops one without an answer', () => begin().release('broken')],
])('reuses none any more once the program %s', (_what, misbehave) => {
  const stream = makeBusy();
  misbehave(stream);
  const made = requests(1000);
  expect(made.map((each) => each.stream)).not.toContain(stream);
  expect([stream.destroyed, reusesNone(made)]).toEqual([true, true]);
});

it.each([
  ['its worker winds up', (stream: TunnelStream) => Object.assign(stream, { takesAnotherRequest: false })],
  ['its request ended early', () => answer(begin(), 'spent')],
  ['is a minute old', () => requests(60_000)],
])('replaces one that %s, and goes on reusing', (_what, spoil) => {
  const stream = makeBusy();
  spoil(stream);
  const [first, second] = requests(2);
  expect([stream.destroyed, first.stream === stream, first.stream === second.stream]).toEqual([
    true,
    false,
    true,
  ]);
});

it('gives up a kept connection for a new one that a program with few threads leaves waiting', () => {
  const stream = makeBusy();
  const holder = begin();
  begin();
  answer(holder);
  requests(240);
  expect(stream.destroyed).toBe(false);
  const later = requests(240);
  expect(stream.destroyed).toBe(true);
  expect(new Set(later.map((each) => each.stream)).size).toBe(2);
});
