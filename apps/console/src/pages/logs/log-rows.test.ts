import { create } from '@bufbuild/protobuf';
import { LogLineSchema, LogStream } from '#protocol/public';
import { appended, mostRows } from './log-rows.js';

describe('a log', () => {
  const line = (text: string, fields = {}) =>
    create(LogLineSchema, { text, stream: LogStream.STDOUT, ...fields });

  it('joins the parts of a line, unless another has come between them', () => {
    const rows = appended(appended([], [line('a', { partial: true })]), [
      line('b', { partial: true }),
      line('c', { stream: LogStream.STDERR }),
      line('d'),
    ]);
    expect(rows.map(({ text }) => text)).toEqual(['ab', 'c', 'd']);
  });

  it('is bounded, also if no line ever ends', () => {
    const rows = appended([], Array(20 * mostRows).fill(line('x'.repeat(1024), { partial: true })));
    expect([rows.length, rows[0].text.length]).toEqual([mostRows, 16_384]);
  });
});
