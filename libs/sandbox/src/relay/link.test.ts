import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { ensureToolchain } from '#toolchain';
import {
  encodeFrame,
  encodeNumber,
  FrameType,
  maxDataBytes,
  maxRequestBytes,
  windowBytes,
} from './frames.js';
import { RelayLink } from './link.js';

const frame = (type: number, payload: Buffer = Buffer.alloc(0)) => encodeFrame({ type, id: 1, payload });
const opened = frame(FrameType.opened, encodeNumber(windowBytes, 4));
const repeated = (count: number, length: number) =>
  Array(count).fill(frame(FrameType.data, Buffer.alloc(length)));

describe('a link to a relay that misbehaves', () => {
  it.each([
    ['more than its credit', [opened, ...repeated(5, maxDataBytes)]],
    ['more than its credit', [opened, ...repeated(513, 1)]],
    ['more credit than the window', [opened, frame(FrameType.credit, encodeNumber(1, 4))]],
    ['past the end', [opened, frame(FrameType.end), ...repeated(1, 1)]],
    ['before opening', repeated(1, 1)],
    ['twice', [opened, opened]],
    ['too short', [frame(FrameType.opened)]],
    ['type 99', [opened, frame(99)]],
  ])('closes, saying "%s"', async (complaint, frames) => {
    const fromRelay = new PassThrough();
    const link = new RelayLink(fromRelay, new PassThrough().resume());
    const opening = link.open(FrameType.dial, Buffer.alloc(0), 'connection');
    opening.opened.catch(() => {});
    fromRelay.write(Buffer.concat(frames));
    expect(await link.closed).toMatchObject({
      reason: 'RELAY_VIOLATION',
      message: expect.stringContaining(complaint),
    });
    expect(opening.stream.destroyed).toBe(true);
  });
});

describe('the relay itself', () => {
  let relay: ReturnType<typeof spawn>;
  let link: RelayLink;
  const toRelay = () => relay.stdin as PassThrough;

  beforeEach(async () => {
    relay = spawn((await ensureToolchain({ only: ['relay'] })).relay);
    link = new RelayLink(relay.stdout as PassThrough, toRelay());
  });
  afterEach(async () => {
    relay.kill('SIGKILL');
    await once(relay, 'close');
  });

  it('answers an unknown or malformed request, and carries on', async () => {
    const answer = (type: number) => link.open(type, Buffer.from([1]), 'connection').opened;
    await expect(answer(200)).rejects.toMatchObject({ reason: 'RELAY_UNSUPPORTED' });
    for (const type of [FrameType.dial, FrameType.listen, FrameType.bind, FrameType.spawn])
      await expect(answer(type)).rejects.toThrow(/Invalid argument/);
    await expect(link.attach(2, 'connection').opened).rejects.toThrow(/attach/);
    expect(await link.hold()).toEqual([]);
  });

  it('finds its place after half a frame, given padding', async () => {
    toRelay().write(frame(FrameType.data, Buffer.alloc(5000, 1)).subarray(0, 100));
    toRelay().write(Buffer.alloc(maxRequestBytes + 11));
    expect(await link.hold()).toEqual([]);
  });
});
