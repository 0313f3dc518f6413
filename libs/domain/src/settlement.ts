import { create, type DescMessage, type Message, type MessageShape } from '@bufbuild/protobuf';
import type { Failure } from '#errors';
import { recordFailure } from './failures.js';
import type { ResourceRecord } from './kind.js';

/** The decider that confirms a pending resource, or undoes it if a parent refuses. */
export type Settle<State extends ResourceRecord, Event extends Message> = (
  record: State,
  refusal: Failure | undefined,
) => Event[];

export const settlingBy =
  <Created extends DescMessage, Undone extends DescMessage>(
    created: Created,
    undone: Undone,
  ): Settle<ResourceRecord, MessageShape<Created> | MessageShape<Undone>> =>
  ({ pending }, refusal) => {
    if (!pending) return [];
    return [refusal ? { ...create(undone), failure: recordFailure(refusal) } : create(created)];
  };
