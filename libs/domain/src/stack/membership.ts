import type { TorporError } from '#errors';
import type { ActorRecord } from '#protocol';
import { preconditionFailed } from '../failures.js';
import { formatRef, identityOf } from '../kind.js';

export const notInStack = (actor: ActorRecord): TorporError =>
  preconditionFailed('NOT_IN_STACK', `The actor "${formatRef(identityOf(actor))}" is a member of no stack.`);
