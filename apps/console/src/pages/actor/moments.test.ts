import { create } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { HistoryEntrySchema, PointSchema } from '#protocol/public';
import { momentsOf } from './moments.js';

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
