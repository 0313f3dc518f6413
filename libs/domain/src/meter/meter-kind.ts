import { create } from '@bufbuild/protobuf';
import type { Timestamp } from '@bufbuild/protobuf/wkt';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import { globalRef, type Kind, unexpectedEvent } from '../kind.js';

export type MeterEvent = pb.MeterOpened | pb.MeterRead | pb.MeterExpired;

/** So that no message about a meter is large. More atespaces take more meters. */
export const linesPerMeter = 100;

/**
 * Usage is the state of resources of its own, and is not worked out from actors' history. So it outlasts
 * retention, replays, and the actors and atespaces themselves.
 */
export const meterKind: Kind<pb.MeterRecord, MeterEvent> = {
  name: 'meter',
  owner: 'installation',
  stateSchema: pb.MeterRecordSchema,
  eventSchemas: [pb.MeterOpenedSchema, pb.MeterReadSchema, pb.MeterExpiredSchema],

  begin(event) {
    if (event.$typeName !== 'torpor.v1.MeterOpened') throw unexpectedEvent(event);
    const { metadata, time, worker } = event;
    return create(pb.MeterRecordSchema, { metadata, time, worker });
  },

  evolve(meter, event) {
    if (event.$typeName === 'torpor.v1.MeterOpened') throw unexpectedEvent(event);
    if (event.$typeName === 'torpor.v1.MeterExpired') return undefined;
    const lines = linesOf(meter);
    for (const more of event.lines) {
      const { awakeMs = 0, cpuMs = 0 } = lines.get(more.atespaceUid) ?? {};
      lines.set(more.atespaceUid, { ...more, awakeMs: awakeMs + more.awakeMs, cpuMs: cpuMs + more.cpuMs });
    }
    return { ...meter, lines: [...lines.values()] };
  },
};

const linesOf = (meter: pb.MeterRecord | undefined): Map<string, pb.MeterLine> =>
  new Map(meter?.lines.map((line) => [line.atespaceUid, line]));

/** `lines` has the totals so far. */
export type Reading = { id: string; time?: Timestamp; worker: string; lines: pb.MeterLine[] };

const uuid = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

const isSound = ({ atespace, atespaceUid, awakeMs, cpuMs }: pb.MeterLine): boolean =>
  /^[a-z0-9-]{1,63}$/.test(atespace) &&
  uuid.test(atespaceUid) &&
  [awakeMs, cpuMs].every((ms) => Number.isSafeInteger(ms) && ms >= 0 && ms < 2 ** 40);

/** Adds only what exceeds the totals that it has, so a reading that is repeated or late adds nothing. */
export function readMeter(
  meter: pb.MeterRecord | undefined,
  { id, time, worker, lines }: Reading,
): MeterEvent[] {
  const known = linesOf(meter);
  const uids = new Set(lines.map(({ atespaceUid }) => atespaceUid));
  const isValid =
    uuid.test(id) &&
    time !== undefined &&
    (meter?.worker ?? worker) === worker &&
    uids.size === lines.length &&
    new Set([...known.keys(), ...uids]).size <= linesPerMeter &&
    lines.every(
      (line) =>
        isSound(line) &&
        (known.get(line.atespaceUid) ?? line).atespace === line.atespace &&
        !(worker && line.storedBytes !== undefined),
    );
  if (!isValid) {
    const message = "The reading is malformed, or is of another worker's meter.";
    throw new TorporError({ code: 'INVALID_ARGUMENT', reason: 'INVALID_READING', message });
  }
  const added = lines
    .map((line) => {
      const { awakeMs = 0, cpuMs = 0 } = known.get(line.atespaceUid) ?? {};
      return {
        ...line,
        awakeMs: Math.max(0, line.awakeMs - awakeMs),
        cpuMs: Math.max(0, line.cpuMs - cpuMs),
      };
    })
    .filter(({ atespaceUid, awakeMs, cpuMs }) => awakeMs + cpuMs > 0 || !known.has(atespaceUid));
  if (added.length === 0) return [];
  const metadata = { ...globalRef(id), uid: id };
  return [
    ...(meter ? [] : [create(pb.MeterOpenedSchema, { metadata, time, worker })]),
    create(pb.MeterReadSchema, { lines: added }),
  ];
}

export const expireMeter = (): MeterEvent[] => [create(pb.MeterExpiredSchema)];
