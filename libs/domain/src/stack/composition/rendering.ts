import { create, equals, toJsonString } from '@bufbuild/protobuf';
import type { TorporError } from '#errors';
import * as pb from '#protocol';
import { StackPhase, StepResult_Severity } from '#protocol';
import { preconditionFailed } from '../../failures.js';
import { identityOf, present } from '../../kind.js';
import { fillStackDefaults, specOfStack } from '../layout.js';
import { presentSpec } from '../stack-kind.js';
import { cutShort } from './hooks.js';
import { connectionId, declaredIds, innerId } from './ids.js';
import { reasonToStay } from './protection.js';
import { awaitedBy } from './relations.js';
import { observedResource, type Scene } from './scene.js';
import { compositionStateOf, nextTryMs } from './state.js';

const mostUnsettled = 20;
const mostDepartedCharacters = 64 * 1024;
const notesShown = 5;

const sortedIds = (...lists: Iterable<string>[]): string[] =>
  [...new Set(lists.flatMap((ids) => [...ids]))].sort();

export function questionOf(scene: Scene): pb.RenderQuestion {
  const ids = sortedIds(scene.owned.keys(), scene.applied.keys(), scene.outside.keys());
  return create(pb.RenderQuestionSchema, {
    observed: ids.map((id) => observedResource(id, scene.recordOf(id), scene.isReady(id))),
    members: scene.members.map((member) => scene.viewOf(member)),
    details: scene.keysOf(connectionId),
  });
}

/** A halted stack changes for its blueprint's sake only, and one that is being deleted not at all. */
export function isRenderingDue(stack: pb.StackRecord, inputs: pb.RenderInputs, nowMs: number): boolean {
  const state = compositionStateOf(stack);
  if (!state.inputs?.own || state.inputs.blueprint !== inputs.blueprint) return true;
  const retryMs = nextTryMs(state.renderTries);
  if (retryMs) return retryMs <= nowMs;
  return stack.status?.phase !== StackPhase.HALTED && !equals(pb.RenderInputsSchema, state.inputs, inputs);
}

export function fatalOf(blueprint: string, { results }: pb.Rendering): TorporError | undefined {
  const fatal = results.filter(({ severity }) => severity === StepResult_Severity.FATAL);
  if (fatal.length === 0) return undefined;
  const said = fatal
    .slice(0, notesShown)
    .map(({ step, message }) => `${step}: ${message}`)
    .join('; ');
  return preconditionFailed(
    'BLUEPRINT_FATAL',
    `The blueprint "${blueprint}" refuses, so nothing was applied. ${cutShort(said)}`,
  );
}

/** For a rendering that differs from the revision, though nobody has applied anything. */
export function checkSettles(stack: pb.StackRecord, inputs: pb.RenderInputs): void {
  const { unsettled, inputs: last } = compositionStateOf(stack);
  if (unsettled < mostUnsettled || last?.blueprint !== inputs.blueprint) return;
  throw preconditionFailed(
    'BLUEPRINT_UNSETTLED',
    `The blueprint gave another stack ${mostUnsettled} times in a row. Its answer must follow from the call alone.`,
  );
}

/** What has left and still exists is in each of the stack's messages. */
export function checkRoomToDepart(stack: pb.StackRecord, spec: pb.Stack): void {
  const { departed, applied } = compositionStateOf(stack);
  const left = applied.filter(({ resource }) => departed.some(({ id }) => id === innerId(present(resource))));
  const kept = toJsonString(
    pb.CompositionStateSchema,
    create(pb.CompositionStateSchema, { departed, applied: left }),
  );
  const staying = declaredIds(spec);
  if (
    kept.length <= mostDepartedCharacters ||
    declaredIds(presentSpec(stack)).every((id) => staying.includes(id))
  )
    return;
  throw preconditionFailed(
    'TOO_MANY_DEPARTED',
    `${departed.length} resources have left the stack and still exist, so no more can leave. "torpor describe stack" says why they stay.`,
  );
}

/** Beside its blueprint and parameters, a stack may only repeat what was last rendered, as `torpor get` prints it. */
export function checkLeftToBlueprint(given: pb.Stack, stored: pb.StackRecord | undefined): void {
  const { blueprint, parameters } = given;
  if (stored && presentSpec(stored).blueprint !== blueprint) {
    const message =
      "stack.blueprint: cannot be changed, since what the stack has is that one's to remove. Delete the stack first.";
    throw preconditionFailed('IMMUTABLE_FIELD', message);
  }
  const bare = create(pb.StackSchema);
  fillStackDefaults(bare);
  const allowed = [bare, ...(stored ? [presentSpec(stored)] : [])];
  if (
    !blueprint ||
    allowed.some((each) => equals(pb.StackSchema, { ...each, blueprint, parameters }, specOfStack(given)))
  )
    return;
  throw preconditionFailed(
    'STACK_OF_BLUEPRINT',
    'A stack that names a blueprint gets its roles and all else from that. Give only metadata, blueprint and parameters.',
  );
}

/** The latest revision with other parameters. Those between were only rendered again. */
export function revisionToUndoTo(stack: pb.StackRecord): number {
  const now = presentSpec(stack);
  const found = stack.revisions.find(
    ({ spec }) => !equals(pb.StackSchema, now, { ...now, parameters: spec?.parameters }),
  );
  if (found) return found.number;
  throw preconditionFailed(
    'NO_SUCH_REVISION',
    'No revision that is kept has other parameters. Apply those that you want, or have the blueprint changed back.',
  );
}

function noteOn(scene: Scene, id: string): string {
  if (scene.composition.observes.includes(id)) return scene.exists(id) ? 'observed' : 'observed, and missing';
  if (!scene.declared.has(id)) return reasonToStay(scene, id) ?? 'to be deleted';
  const unready = scene.isReady(id) ? [] : scene.unreadyAmong(awaitedBy(scene.web.get(id)));
  return unready.length > 0 ? `waits for ${unready.slice(0, notesShown).join(', ')}` : '';
}

type RenderOutcome = { rendering?: pb.Rendering; failure?: pb.OperationFailure; retried?: boolean };

export function stackRendered(
  scene: Scene,
  inputs: pb.RenderInputs,
  { rendering, failure, retried }: RenderOutcome,
): pb.StackRendered {
  const { stack, state, declared, owned, applied, composition } = scene;
  const last = stack.status?.blueprint;
  const ids = sortedIds(declared, owned.keys(), applied.keys(), composition.observes);
  const connection = owned.get(connectionId)?.[0];
  const status = {
    results:
      rendering?.results.map((result) => ({ ...result, message: cutShort(result.message) })) ?? last?.results,
    outputs: failure ? last?.outputs : present(rendering).outputs,
    resources: ids.map((id) => ({ id, ready: scene.isReady(id), note: noteOn(scene, id) })),
    connectionSecret: connection && identityOf(connection).name,
  };
  const members = new Set(scene.members.map((member) => identityOf(member).name));
  const forgotten = [
    ...state.departed.map(({ id }) => id).filter((id) => !scene.exists(id)),
    ...Object.keys(state.started).filter((name) => !members.has(name)),
  ];
  return create(pb.StackRenderedSchema, { inputs, status, failure, retried, forgotten });
}
