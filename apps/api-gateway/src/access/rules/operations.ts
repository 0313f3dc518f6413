import type { Access } from '#authentication';
import { operationKind, present, type Ref, refOf, templateKind, upgradeOf } from '#domain';
import { OperationService, type OperationSpec, type ResourceMetadata } from '#protocol';
import {
  type Need,
  need,
  needToUse,
  needWhereVisible,
  type RuleContext,
  rulesFor,
  type ServiceRules,
} from '../rule.js';

type Scope = { atespace: string };

/** A move to a public template makes the actors public. */
async function needsToMoveTo(
  template: Ref | undefined,
  scope: Scope,
  { resources }: RuleContext,
): Promise<Need[]> {
  const isPublic = (await resources.find(templateKind, refOf(template)))?.settings?.public;
  return [...needToUse('template', template, scope), ...(isPublic ? [need('invoke', 'actor', scope)] : [])];
}

/** What it would take to find each actor of the scope, and to do this to it alone. */
async function needsToDo(
  spec: OperationSpec,
  scope: Scope,
  context: RuleContext,
  { undoing } = { undoing: false },
): Promise<Need[]> {
  const list = need('list', 'actor', scope);
  switch (spec.action.case) {
    case 'delete':
      return [list, need('delete', 'actor', scope)];
    case 'deleteStack':
      return [need('delete', 'stack', scope)];
    case 'hold':
      return [list, need('create', 'hold', scope)];
    case 'release':
      return [list, need('delete', 'hold', scope)];
    default: {
      const upgrade = upgradeOf({ spec });
      const more = upgrade ? await needsToMoveTo(undoing ? upgrade.from : upgrade.to, scope, context) : [];
      return [list, need('update', 'actor', scope), ...more];
    }
  }
}

/** By the caller's access, which is one call's: the operation that its rule read, since a name can pass to another. */
export const judged = new WeakMap<Access, ResourceMetadata>();

async function needsToGoOn(ref: Ref, context: RuleContext, isUndo: boolean): Promise<Need[]> {
  const update = need('update', 'operation', ref);
  await context.access.require(update);
  const { spec, status, metadata } = await context.resources.get(operationKind, ref);
  judged.set(context.access, present(metadata));
  return [
    update,
    ...(await needsToDo(present(spec), ref, context, { undoing: isUndo || status?.undo !== undefined })),
  ];
}

export const operationRules: ServiceRules = rulesFor(OperationService, {
  startOperation: async (request, context) => [
    need('create', 'operation', request),
    ...(await needsToDo(present(request.spec), request, context)),
  ],
  getOperation: ({ operation }) => need('get', 'operation', operation),
  listOperations: (request) => needWhereVisible('list', 'operation', request),
  watchOperation: ({ operation }) => need('watch', 'operation', operation),
  haltOperation: ({ operation }) => need('update', 'operation', operation),
  continueOperation: ({ operation }, context) => needsToGoOn(refOf(operation), context, false),
  undoOperation: ({ operation }, context) => needsToGoOn(refOf(operation), context, true),
  deleteOperation: ({ operation }) => need('delete', 'operation', operation),
});
