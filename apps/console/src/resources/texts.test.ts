import { create } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { HistoryEntrySchema, LogLineSchema, LogStream, PointSchema } from '#protocol/public';
import { momentsOf } from './actor/moments.js';
import { indented, requestOf } from './actor/request-text.js';
import { appended, mostRows } from './logs/log-rows.js';
import { plainText } from './shared/plain-text.js';

describe('a timeline', () => {
  const entry = (type: string, ms: number, fields = {}) =>
    create(HistoryEntrySchema, {
      type: `Actor${type}`,
      sequence: BigInt(ms),
      time: timestampFromMs(ms),
      ...fields,
    });
  const point = (id: string) => create(PointSchema, { id });

  it('joins the start and the end of an operation, and shows one that is under way', () => {
    const entries = [
      entry('ResumeStarted', 100, { detail: 'request', principal: 'user:ann' }),
      entry('Resumed', 180, { principal: 'system' }),
      entry('SuspendStarted', 900, { detail: 'idle' }),
      entry('Captured', 950),
    ];
    expect(momentsOf(entries, [])).toMatchObject([
      { happening: { type: 'ActorSuspendStarted', detail: 'idle' } },
      { happening: { type: 'ActorResumed', detail: 'request', principal: 'user:ann', tookMs: 80 } },
    ]);
  });

  it('has each point where it was kept, or else last', () => {
    const entries = [
      entry('PointKept', 1, { point: '3' }),
      entry('PointKept', 2, { point: '4' }),
      entry('Held', 3),
    ];
    expect(momentsOf(entries, ['1', '2', '4'].map(point))).toMatchObject([
      { happening: { type: 'ActorHeld' } },
      { point: { id: '4' } },
      { happening: { type: 'ActorPointKept' } },
      { point: { id: '2' } },
      { point: { id: '1' } },
    ]);
  });
});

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

  it('loses what is meant for a terminal, and nothing else', () => {
    expect(plainText('\x1b[1;31mred\x1b[0m \x1b]0;title\x07<b>\t\u202eé\r\n1%\r2%')).toBe(
      'red <b>\té\n1% 2%',
    );
  });
});

describe('a request', () => {
  const written = (fields: Record<string, string>) => requestOf((name) => fields[name] ?? '');

  it.each([
    ['', '/'],
    [' a b/é#?x=%20 ', '/a%20b/%C3%A9%23?x=%20'],
  ])('takes the path %j for %s', (path, urlPath) => expect(written({ path })).toMatchObject({ urlPath }));

  it('joins repeated headers, and gives a body a type unless it has one', () => {
    expect(written({ headers: 'A: 1\r\n\r\na:2:3', body: '[1]' }).headers).toEqual({
      a: '1, 2:3',
      'content-type': 'application/json',
    });
    expect(written({ headers: 'Content-Type: a/b', body: '[1]' }).headers).toEqual({ 'content-type': 'a/b' });
  });

  it('has its answer indented as JSON would be', () => {
    const value = { a: [1, { 'b:, {': '\\" [' }, []], c: {} };
    expect(indented(JSON.stringify(value, null, '\t'))).toBe(JSON.stringify(value, null, 2));
  });
});
