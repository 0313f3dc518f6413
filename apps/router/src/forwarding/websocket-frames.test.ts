import { goingAwayFrame, pongFor, WebSocketFrames } from './websocket-frames.js';

const frames = [
  Buffer.from([0x89, 0]),
  Buffer.from([0x81, 2, 0x88, 0]),
  Buffer.concat([Buffer.from([0x82, 126, 1, 0]), Buffer.alloc(256, 0x88)]),
  Buffer.concat([Buffer.from([0x82, 127, 0, 0, 0, 0, 0, 1, 0, 0]), Buffer.alloc(65_536, 0x88)]),
];

/** "Hello" under a mask, from RFC 6455, section 5.7. */
const masked = (first: number) =>
  Buffer.from([first, 0x85, 0x37, 0xfa, 0x21, 0x3d, 0x7f, 0x9f, 0x4d, 0x51, 0x58]);

it('finds the end of each frame, byte by byte', () => {
  const follower = new WebSocketFrames();
  for (const frame of frames) {
    const firstEnd = frame.findIndex((byte) => {
      follower.follow(Buffer.of(byte));
      return follower.awaitsClose;
    });
    expect(firstEnd).toBe(frame.length - 1);
  }
});

it('awaits no second Close frame', () => {
  const follower = new WebSocketFrames();
  follower.follow(Buffer.concat(frames));
  expect(follower.awaitsClose).toBe(true);
  follower.follow(goingAwayFrame);
  expect(follower.awaitsClose).toBe(false);
});

it('gives pings and pongs whole, and every byte once, wherever the chunks are cut', () => {
  const sent = Buffer.concat([masked(0x01), masked(0x89), masked(0x80), masked(0x8a), masked(0x81)]);
  for (let cut = 0; cut <= sent.length; cut++) {
    const follower = new WebSocketFrames();
    const pieces = [sent.subarray(0, cut), sent.subarray(cut)].flatMap((chunk) => follower.follow(chunk));
    expect(Buffer.concat(pieces.map(({ bytes }) => bytes))).toEqual(sent);
    expect(pieces.filter(({ kind }) => kind !== 'message')).toEqual([
      { kind: 'ping', bytes: masked(0x89) },
      { kind: 'pong', bytes: masked(0x8a) },
    ]);
  }
});

it('holds back no ping that is too long or unfinished', () => {
  for (const frame of [Buffer.from([0x89, 126, 255, 255, 1]), masked(0x09)])
    expect(new WebSocketFrames().follow(frame)).toEqual([{ kind: 'message', bytes: frame }]);
});

it('answers a ping with its payload, unmasked', () => {
  expect(pongFor(masked(0x89))).toEqual(Buffer.from('\x8a\x05Hello', 'latin1'));
});
