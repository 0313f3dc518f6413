import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { globalRef, type Identity, type Kind, type Ref, unexpectedEvent } from '../kind.js';
import { goldenAtespace } from '../template/golden.js';

export type ErasureEvent = pb.ErasureStarted | pb.ErasureFinished;

type Erasures = pb.ErasuresRecord | undefined;

export const allErasures: Ref = globalRef('all');

/** One record for all, so that one read tells where history may have holes. An erasure can outlast its atespace. */
export const erasureKind: Kind<pb.ErasuresRecord, ErasureEvent> = {
  name: 'erasure',
  owner: 'installation',
  stateSchema: pb.ErasuresRecordSchema,
  eventSchemas: [pb.ErasureStartedSchema, pb.ErasureFinishedSchema],

  begin(event) {
    if (event.$typeName !== 'torpor.v1.ErasureStarted') throw unexpectedEvent(event);
    const underWay = { [event.atespaceUid]: event.atespace };
    return create(pb.ErasuresRecordSchema, { metadata: event.metadata, underWay });
  },

  evolve(record, event) {
    const { [event.atespaceUid]: _, ...underWay } = record.underWay;
    if (event.$typeName === 'torpor.v1.ErasureStarted') underWay[event.atespaceUid] = event.atespace;
    return { ...record, underWay };
  },
};

export function startErasure(record: Erasures, { name, uid }: Identity): ErasureEvent[] {
  if (record?.underWay[uid]) return [];
  const metadata = { ...allErasures, uid: record?.metadata?.uid ?? uid };
  return [create(pb.ErasureStartedSchema, { metadata, atespace: name, atespaceUid: uid })];
}

export const finishErasure = (record: Erasures, { uid }: Identity): ErasureEvent[] =>
  record?.underWay[uid] ? [create(pb.ErasureFinishedSchema, { atespaceUid: uid })] : [];

export const erasuresUnderWay = (record: Erasures): Identity[] =>
  Object.entries(record?.underWay ?? {}).map(([uid, name]) => ({ ...globalRef(name), uid }));

/** The atespaces in whose history a message may have lost those before it. */
export function atespacesWithHoles(record: Erasures): string[] {
  const erased = Object.values(record?.underWay ?? {});
  return erased.length > 0 ? [...erased, goldenAtespace] : [];
}
