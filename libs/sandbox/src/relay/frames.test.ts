import fc from 'fast-check';
import { encodeFrame, FrameParser, maxDataBytes } from './frames.js';

const bytes = (maxLength: number) =>
  fc.uint8Array({ maxLength, size: 'max' }).map((array) => Buffer.from(array));
const frames = fc.array(fc.record({ type: fc.nat(255), id: fc.nat(2 ** 48 - 1), payload: bytes(300) }));
const seeded = { seed: Number(process.env.SEED ?? 1) };
const cuts = fc.array(fc.nat(400));

function parseInPieces(input: Buffer, lengths: number[], parsed: unknown[] = [], parser = new FrameParser()) {
  let rest = input;
  for (const length of [...lengths, input.length]) {
    for (const frame of parser.parse(rest.subarray(0, length))) parsed.push(frame);
    rest = rest.subarray(length);
  }
  return parsed;
}

describe('the frame parser', () => {
  it('finds the same frames however the bytes are cut', () => {
    fc.assert(
      fc.property(frames, cuts, (sent, lengths) => {
        expect(parseInPieces(Buffer.concat(sent.map(encodeFrame)), lengths)).toEqual(sent);
      }),
      seeded,
    );
  });

  it('given damaged bytes, yields only frames that they spell, or reports a violation', () => {
    fc.assert(
      fc.property(frames, cuts, fc.nat(), bytes(12), (sent, lengths, position, damage) => {
        const input = Buffer.concat([...sent.map(encodeFrame), damage]);
        damage.copy(input, position % (input.length + 1));
        const parsed: typeof sent = [];
        try {
          parseInPieces(input, lengths, parsed);
        } catch (error) {
          expect(error).toMatchObject({ reason: 'RELAY_VIOLATION' });
        }
        const spelt = Buffer.concat(parsed.map(encodeFrame));
        expect(input.subarray(0, spelt.length)).toEqual(spelt);
      }),
      seeded,
    );
  });

  it('finds its place again at a landmark, whatever came before', () => {
    const landmark = Buffer.from('a5 nonce');
    fc.assert(
      fc.property(bytes(2000), bytes(50), frames, cuts, (remnant, more, later, lengths) => {
        const sent = [{ type: 1, id: 0, payload: Buffer.concat([landmark, more]) }, ...later];
        const parser = new FrameParser();
        parser.skipTo(landmark);
        const input = Buffer.concat([remnant, ...sent.map(encodeFrame)]);
        const smallPieces = lengths.map((length) => length % 20);
        expect(parseInPieces(input, [Math.max(0, remnant.length - 5), ...smallPieces], [], parser)).toEqual(
          sent,
        );
      }),
      seeded,
    );
  });

  it('refuses a frame that is too long from its header alone', () => {
    const frame = encodeFrame({ type: 10, id: 1, payload: Buffer.alloc(maxDataBytes + 1) });
    expect(() => parseInPieces(frame.subarray(0, 10), [])).toThrow(/too long/);
  });

  it('keeps the layout that snapshots store', () => {
    const frame = encodeFrame({ type: 10, id: 0x010203040506, payload: Buffer.from('hi') });
    expect(frame.toString('hex')).toBe('0a' + '010203040506' + '000002' + '6869' + 'a5');
  });
});
