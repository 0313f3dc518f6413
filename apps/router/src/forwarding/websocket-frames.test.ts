import { goingAwayFrame, WebSocketFrames } from './websocket-frames.js';

const frames = [
  Buffer.from([0x89, 0]),
  Buffer.from([0x81, 2, 0x88, 0]),
  Buffer.concat([Buffer.from([0x82, 126, 1, 0]), Buffer.alloc(256, 0x88)]),
  Buffer.concat([Buffer.from([0x82, 127, 0, 0, 0, 0, 0, 1, 0, 0]), Buffer.alloc(65_536, 0x88)]),
];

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
