import { MaskedTail } from './masked-tail.js';

function tailOf(secrets: string[], ...pieces: string[]) {
  const tail = new MaskedTail(secrets);
  for (const piece of pieces) tail.append(Buffer.from(piece));
  return tail.text;
}

it('hides secrets that span pieces, overlap, or have lost their line feed', () => {
  expect(tailOf(['hunter2\n', 'r2d2', ''], 'ä hun', 'ter2d2, hunter2.')).toBe('ä [secret], [secret].');
});

it('keeps the last 8 KiB, and no end of a secret that the cut goes through', () => {
  const rest = 'x'.repeat(8192 - 20);
  expect(tailOf(['9'.repeat(64)], 'y'.repeat(100_000), '9'.repeat(64), rest)).toBe(`[secret]${rest}`);
});
