import { create } from '@bufbuild/protobuf';
import { Controller } from '@nestjs/common';
import { Ctx, Payload } from '@nestjs/microservices';
import { commitJsonOf, EventLog, type LogEntry, LogState, parseSubject } from '#event-store';
import { Handles, type Reply } from '#messaging';
import { type ResourceChange, ResourceChangeSchema, type WatchRequest, WatchService } from '#protocol';
import { resourceAfter, Selection } from '#public-events';
import { currentAccess } from '../access/current-call.js';
import type { ApiCall } from '../transport/api-call.js';
import { EventFeed, portionsOf } from './event-feed.js';
import { EventSight } from './event-sight.js';
import { trimmed, WatchCursors } from './watch-cursors.js';

const { watch } = WatchService.method;

type Response = Reply<typeof watch>;

@Controller()
export class WatchController {
  constructor(
    private readonly log: EventLog,
    private readonly state: LogState,
    private readonly feed: EventFeed,
    private readonly cursors: WatchCursors,
  ) {}

  @Handles(watch)
  async *watch(@Payload() request: WatchRequest, @Ctx() { signal }: ApiCall): AsyncGenerator<Response> {
    const selection = new Selection(request);
    const sight = new EventSight(currentAccess(), this.log);
    let after: number;
    if (request.cursor) after = await this.cursors.resume(request, currentAccess().grants);
    else if (request.withState) after = yield* this.currentState(selection, sight, signal);
    else after = await this.log.lastSequence();
    yield { cursor: this.cursors.at(after) };

    const reading = { after, subjects: selection.subjects, sight };
    const select = (entry: LogEntry): ResourceChange[] => this.changeIn(entry, selection);
    for await (const { items, cursor, gap } of this.feed.read(reading, select, signal)) {
      if (gap) throw trimmed(gap);
      yield { changes: items, cursor: this.cursors.at(cursor) };
    }
  }

  private async *currentState(
    selection: Selection,
    sight: EventSight,
    signal: AbortSignal,
  ): AsyncGenerator<Response, number> {
    const batches = this.state.read(selection.subjects, signal);
    try {
      for (;;) {
        const next = await batches.next();
        if (next.done) return next.value;
        const entries = await sight.visible(next.value.filter((entry) => selection.hasKindOf(entry)));
        const portions = [...portionsOf(entries, stateIn)];
        // As a sign of life, while the log has only what the caller does not get.
        if (portions.length === 0) yield {};
        for (const { items } of portions) yield { changes: items };
      }
    } finally {
      await batches.return(0);
    }
  }

  private changeIn(entry: LogEntry, selection: Selection): ResourceChange[] {
    const events = selection.eventsIn(entry);
    if (!events[0]) return [];
    const { kind, atespace, name, uid } = events[0];
    const [resource, cursor] = [resourceAfter(entry), this.cursors.at(entry.sequence)];
    return [create(ResourceChangeSchema, { kind, atespace, name, uid, events, resource, cursor })];
  }
}

function stateIn(entry: LogEntry): ResourceChange[] {
  const resource = resourceAfter(entry);
  if (!resource) return [];
  const { kind, ref } = parseSubject(entry.subject);
  const { uid } = commitJsonOf(entry);
  return [create(ResourceChangeSchema, { kind, ...ref, uid, resource })];
}
