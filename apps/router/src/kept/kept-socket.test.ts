import { once } from 'node:events';
import { Duplex } from 'node:stream';
import { TunnelStream } from '#tunnel';
import { KeptSocket } from './kept-socket.js';

const turn = () => new Promise(setImmediate);
const frame = (opcode: number, text: string) =>
  Buffer.from([0x80 | opcode, text.length, ...Buffer.from(text)]);
const [message, ping, pong] = [0x1, 0x9, 0xa].map((opcode) => (text: string) => frame(opcode, text));
const ticket = { captureId: 'c1', name: 'c1/router/0' };

function tunnel() {
  const [got, notices] = [[], []];
  const stream = new TunnelStream({
    write: (parts, _, done) => done(got.push(...parts) && undefined),
    notify: ({ type }) => notices.push(type),
    end: (done) => done(),
    ...{ resume() {}, close() {}, reset() {} },
  });
  return Object.assign(stream, { notices, got: () => Buffer.concat(got) });
}

const sockets: KeptSocket[] = [];
afterEach(() => {
  for (const socket of sockets.splice(0)) socket.close();
});

function connect(silenceLimitMs = 60_000) {
  const shown: Buffer[] = [];
  const caller = new Duplex({ read() {}, write: (bytes, _, done) => done(void shown.push(bytes)) });
  const events = { parked: jest.fn(), wanted: jest.fn() };
  const [socket, first] = [new KeptSocket(caller, silenceLimitMs, events), tunnel()];
  sockets.push(socket);
  socket.attach(first);
  async function park() {
    first.onNotice({ type: 'keep', ...ticket });
    first.push(null);
    await once(first, 'close');
  }
  return { socket, caller, first, events, park, shown: () => Buffer.concat(shown) };
}

it('answers pings and saves pongs without waking the actor', async () => {
  const { socket, caller, first, events, park, shown } = connect();
  await park();
  expect(first.notices).toEqual(['message', 'kept']);
  expect(events.parked).toHaveBeenCalledWith(expect.objectContaining(ticket));
  caller.push(Buffer.concat([ping('there?'), ...Array(10_000).fill(pong('here'))]));
  await turn();
  expect(shown()).toEqual(pong('there?'));
  expect(events.wanted).not.toHaveBeenCalled();
  const second = tunnel();
  socket.attach(second);
  expect(second.got().subarray(0, 6)).toEqual(pong('here'));
  expect(second.got().length).toBeLessThan(2000);
});

it('passes on, once and in order, what crosses the parking and more than it buffers', async () => {
  const { socket, caller, first, events, shown } = connect();
  const sent = Buffer.concat(Array.from({ length: 50_000 }, (_, n) => message(String(n))));
  caller.push(sent.subarray(0, 5));
  await turn();
  first.onNotice({ type: 'keep', ...ticket });
  for (let at = 5; at < sent.length; at += 1000) caller.push(sent.subarray(at, at + 1000));
  first.push(message('last words'));
  first.push(null);
  await once(first, 'close');
  await turn();
  expect(events.wanted).toHaveBeenCalledTimes(1);
  expect(sent.length - caller.readableLength).toBeLessThan(70_000);

  const second = tunnel();
  socket.attach(second);
  await turn();
  expect(Buffer.concat([first.got(), second.got()]).equals(sent)).toBe(true);
  expect(shown()).toEqual(message('last words'));
});

it("leaves a ping to the actor in the middle of one of the actor's frames", async () => {
  const { caller, first, shown } = connect();
  first.push(message('whole').subarray(0, 4));
  await turn();
  caller.push(ping('now?'));
  await turn();
  expect([first.got(), shown().length]).toEqual([ping('now?'), 4]);
});

it('wakes the actor to see its caller leave', async () => {
  const { socket, caller, events, park } = connect();
  await park();
  caller.push(null);
  await turn();
  expect(events.wanted).toHaveBeenCalledTimes(1);
  const second = tunnel();
  socket.attach(second);
  expect(second.writableEnded).toBe(true);
});

it('closes if the tunnel breaks while it is being parked', async () => {
  const { socket, first, events, shown } = connect();
  first.onNotice({ type: 'keep', ...ticket });
  first.destroy(new Error('lost'));
  await socket.closed;
  expect(events.parked).not.toHaveBeenCalled();
  expect(shown().readUInt16BE(2)).toBe(1001);
});

it('closes one that has been silent too long, and says so', async () => {
  const { socket, caller, park, shown } = connect(20);
  await park();
  await socket.closed;
  expect([shown().toString('utf8', 4), caller.writableEnded]).toEqual(['CONNECTION_SILENT', true]);
});
