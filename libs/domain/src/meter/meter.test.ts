import { create } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { MeterLineSchema } from '#protocol';
import { fold } from '../kind.js';
import { meterKind, periodOf, readMeter } from './index.js';

const id = '10000000-0000-4000-8000-000000000000';
const time = timestampFromMs(0);
const line = (changes = {}) =>
  create(MeterLineSchema, { atespace: 'shop', atespaceUid: id, awakeMs: 10, ...changes });
const reading = { id, time, worker: 'w1', lines: [line()] };
const meter = fold(meterKind, undefined, readMeter(undefined, reading), time);

it('logs only what a reading adds', () => {
  expect(readMeter(meter, reading)).toEqual([]);
  expect(readMeter(meter, { ...reading, lines: [line({ awakeMs: 25, cpuMs: 3 })] })).toMatchObject([
    { lines: [{ awakeMs: 15, cpuMs: 3 }] },
  ]);
});

it.each([
  ['another worker', { worker: 'w2' }],
  ['stored bytes', { lines: [line({ storedBytes: 1n })] }],
  ['a time that is no number', { lines: [line({ cpuMs: Number.NaN })] }],
  ['an atespace twice', { lines: [line(), line()] }],
  ['another name for an atespace', { lines: [line({ atespace: 'zoo' })] }],
  ['no hour', { time: undefined }],
])("refuses a worker's reading with %s", (_, changes) => {
  expect(() => readMeter(meter, { ...reading, ...changes })).toThrow('malformed');
});

describe('a period', () => {
  const at = (text?: string) => text && Date.parse(`2030-${text}Z`);
  const now = at('03-10T09:30');

  it.each([
    [undefined, undefined, '03-01T00:00', '03-10T09:30'],
    [undefined, '03-01T00:00', '02-01T00:00', '03-01T00:00'],
    ['03-10T09:20', '04-01T00:00', '03-10T09:00', '03-10T09:30'],
    ['01-05T10:59', '01-05T11:59', '01-05T10:00', '01-05T11:00'],
  ])('from %s until %s is from %s until %s', (since, until, start, end) => {
    expect(periodOf({ since: at(since), until: at(until) }, now)).toEqual({
      since: at(start),
      until: at(end),
    });
  });

  it.each([
    ['04-01T00:00', undefined],
    ['01-05T10:10', '01-05T10:50'],
  ])('from %s until %s is empty', (since, until) => {
    expect(() => periodOf({ since: at(since), until: at(until) }, now)).toThrow('counted by the hour');
  });
});
