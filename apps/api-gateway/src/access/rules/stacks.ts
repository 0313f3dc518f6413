import { StackService } from '#protocol';
import { need, needWhereVisible, rulesFor, type ServiceRules } from '../rule.js';

// What a stack has takes further rights. Its service checks those, at the call and again before each round of steps.

export const stackRules: ServiceRules = rulesFor(StackService, {
  applyStack: ({ stack }) => [
    need('update', 'stack', stack?.metadata),
    need('create', 'stack', stack?.metadata),
  ],
  getStack: ({ stack }) => need('get', 'stack', stack),
  listStacks: (request) => needWhereVisible('list', 'stack', request),
  watchStack: ({ stack }) => need('watch', 'stack', stack),
  listStackRevisions: ({ stack }) => need('get', 'stack', stack),
  rollBackStack: ({ stack }) => need('update', 'stack', stack),
  scaleStack: ({ stack }) => need('update', 'stack', stack),
  continueStack: ({ stack }) => need('update', 'stack', stack),
  resumeStack: ({ stack }) => [need('update', 'stack', stack), need('update', 'actor', stack)],
  suspendStack: ({ stack }) => [need('update', 'stack', stack), need('update', 'actor', stack)],
  deleteStack: ({ stack }) => [need('delete', 'stack', stack), need('create', 'operation', stack)],
});
