import { Backlog, backlogBytes, batchBytes } from './backlog.js';
import { Shipper } from './shipper.js';

const output = (bytes: string | Buffer, stream: 'stdout' | 'stderr' = 'stdout') => ({
  container: 'app',
  stream,
  bytes: Buffer.from(bytes),
});
const textsOf = (pieces: { text: string }[]) => pieces.map(({ text }) => text);

it('keeps lines and characters whole, whatever the writes and whatever the other stream says', () => {
  const backlog = new Backlog();
  const bytes = Buffer.from('one\ntwö\n');
  backlog.add(output(bytes.subarray(0, 7)), 0);
  backlog.add(output('oops\n', 'stderr'), 0);
  expect(textsOf(backlog.take(100))).toEqual(['one\n', 'oops\n']);
  backlog.add(output(bytes.subarray(7)), 200);
  expect(textsOf(backlog.take(300))).toEqual(['twö\n']);
  expect(backlog.isEmpty).toBe(true);
});

it('sends a line without an end after a second, at the last, or once it is long', () => {
  const backlog = new Backlog();
  backlog.add(output('prompt> '), 0);
  expect([backlog.take(999), backlog.isEmpty]).toEqual([[], false]);
  expect(textsOf(backlog.take(1000))).toEqual(['prompt> ']);
  backlog.add(output('x'.repeat(16 * 1024)), 2000);
  expect(backlog.take(2000)).toHaveLength(1);
  backlog.add(output(Buffer.from([0x61, 0xc3])), 3000);
  expect(textsOf(backlog.take(3000, true))).toEqual(['a\ufffd']);
});

it.each([1, 4096])(
  'drops the oldest of a flood in writes of %i bytes, and accounts for every byte',
  (size) => {
    const backlog = new Backlog();
    const writes = Math.ceil((3 * backlogBytes) / (size + 64));
    for (let index = 0; index < writes; index++) backlog.add(output('\n'.padStart(size, 'x')), 0);
    backlog.add(output('last words\n'), 1);
    const batches = [];
    while (!backlog.isEmpty) batches.push(backlog.take(2));
    const [mark, ...kept] = batches.flat();
    const text = textsOf(kept).join('');
    expect(text.endsWith('last words\n')).toBe(true);
    expect(text.length).toBeLessThanOrEqual(backlogBytes);
    expect(Number(mark?.droppedBytes) + text.length).toBe(writes * size + 11);
    for (const batch of batches) {
      expect(textsOf(batch).join('').length).toBeLessThanOrEqual(batchBytes + size);
      expect(batch.length).toBeLessThan(4096);
    }
  },
);

it('marks a batch that could not be sent', () => {
  const backlog = new Backlog();
  backlog.add(output('lost\n'), 0);
  backlog.lose(backlog.take(0), 1);
  expect(backlog.take(2)).toMatchObject([{ droppedBytes: 5n }]);
});

it('gives times that never go back', () => {
  const backlog = new Backlog();
  backlog.add(output('begun'), 1000);
  backlog.add(output('whole\n', 'stderr'), 2000);
  expect(backlog.take(3000).map(({ text, time }) => [text, time?.seconds])).toEqual([
    ['whole\n', 2n],
    ['begun', 2n],
  ]);
});

it('is sent to its last byte by the time that its shipper has ended', async () => {
  const sent: string[] = [];
  const shipper = new Shipper(async ({ pieces }) => sent.push(...textsOf(pieces)) > 0);
  const line = '\n'.padStart(batchBytes, 'x');
  for (const text of [line, line, 'no newline']) shipper.add(output(text));
  await shipper.end();
  expect(sent).toEqual([line, line, 'no newline']);
});
