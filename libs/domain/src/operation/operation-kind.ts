import { create, type MessageShape } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type OperationRecord, OperationState } from '#protocol';
import { type Kind, present, unexpectedEvent } from '../kind.js';
import { added, noProgress } from './progress.js';

const eventSchemas = [
  pb.OperationStartedSchema,
  pb.OperationBatchTakenSchema,
  pb.OperationProgressedSchema,
  pb.OperationHaltRequestedSchema,
  pb.OperationHaltedSchema,
  pb.OperationContinuedSchema,
  pb.OperationUndoStartedSchema,
  pb.OperationFinishedSchema,
  pb.OperationDeletedSchema,
] as const;

export type OperationEvent = MessageShape<(typeof eventSchemas)[number]>;

/** One that spans all atespaces has none. */
export const operationKind: Kind<OperationRecord, OperationEvent> = {
  name: 'operation',
  owner: 'atespace',
  goesWithAtespace: true,
  stateSchema: pb.OperationRecordSchema,
  eventSchemas,

  begin(event) {
    if (event.$typeName !== 'torpor.v1.OperationStarted') throw unexpectedEvent(event);
    const { metadata, spec, mandate, matched, templateUid } = event;
    const status = { matched, progress: noProgress() };
    return setGoing(create(pb.OperationRecordSchema, { metadata, spec, templateUid, status }), mandate);
  },

  evolve(operation, event, time) {
    switch (event.$typeName) {
      case 'torpor.v1.OperationStarted':
        throw unexpectedEvent(event);
      case 'torpor.v1.OperationBatchTaken':
        return {
          ...counted(operation, present(event.passedOver)),
          batch: event.actors,
          cursor: event.last,
          step: operation.step + 1,
        };
      case 'torpor.v1.OperationProgressed': {
        const progress = present(event.progress);
        const passed = canariesWanted(operation) > 0 ? progress.changed : 0;
        const canariesPassed = present(operation.status).canariesPassed + passed;
        return {
          ...withStatus(counted(operation, progress), { canariesPassed }),
          batch: operation.batch.filter(({ uid }) => !event.actorUids.includes(uid)),
          recentFailures: operation.recentFailures + progress.failed,
        };
      }
      case 'torpor.v1.OperationHaltRequested':
        return withStatus(operation, { state: OperationState.HALTING, halt: event.halt });
      case 'torpor.v1.OperationHalted':
        return {
          ...withStatus(operation, { state: OperationState.HALTED }),
          // By the time that it goes on, how they were found is no longer how they are.
          batch: operation.batch.map((member) => ({ ...member, awake: false, keptAwake: false })),
        };
      case 'torpor.v1.OperationContinued':
        return setGoing(operation, event.mandate);
      case 'torpor.v1.OperationUndoStarted':
        return {
          ...setGoing(withStatus(operation, { undo: noProgress() }), event.mandate),
          cursor: undefined,
          batch: [],
        };
      case 'torpor.v1.OperationFinished':
        return withStatus(operation, { state: OperationState.DONE, endTime: time });
      case 'torpor.v1.OperationDeleted':
        return undefined;
    }
  },
};

export const operationView = ({ metadata, spec, status }: OperationRecord): pb.FleetOperation =>
  create(pb.FleetOperationSchema, { metadata, spec, status });

export const isAtWork = ({ status }: Pick<OperationRecord, 'status'>): boolean =>
  status?.state === OperationState.RUNNING || status?.state === OperationState.HALTING;

export const isBeingUndone = ({ status }: OperationRecord): boolean => status?.undo !== undefined;

export const upgradeOf = ({ spec }: Pick<OperationRecord, 'spec'>): pb.UpgradeAction | undefined =>
  spec?.action.case === 'upgrade' ? spec.action.value : undefined;

/** How many canaries have yet to pass. While there are any, every actor of its batch is one. */
export const canariesWanted = (operation: OperationRecord): number =>
  isBeingUndone(operation)
    ? 0
    : (upgradeOf(operation)?.canaries ?? 0) - present(operation.status).canariesPassed;

const withStatus = (operation: OperationRecord, changes: Partial<pb.OperationStatus>): OperationRecord => ({
  ...operation,
  status: { ...present(operation.status), ...changes },
});

function counted(operation: OperationRecord, more: pb.OperationProgress): OperationRecord {
  const part = isBeingUndone(operation) ? 'undo' : 'progress';
  return withStatus(operation, { [part]: added(present(operation.status?.[part]), more) });
}

function setGoing(operation: OperationRecord, mandate: pb.Mandate | undefined): OperationRecord {
  const { principal } = present(mandate);
  const status = { state: OperationState.RUNNING, principal, halt: undefined, endTime: undefined };
  return { ...withStatus(operation, status), mandate, step: operation.step + 1, recentFailures: 0 };
}
