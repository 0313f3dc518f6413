import { Controller } from '@nestjs/common';
import { actorKind, actorOfTimer, identityOf, notFound, refOf, timerKind, timerView } from '#domain';
import { Resources } from '#event-store';
import { Bus, Handles, type Reply } from '#messaging';
import { Catalog, timerListing } from '#projections';
import { type GetTimerRequest, type ListTimersRequest, TimerService } from '#protocol';
import { paged } from '../paging.js';
import { Forwards } from './forwards.js';

const { createTimer, applyTimer, deleteTimer, getTimer, listTimers } = TimerService.method;

@Controller()
@Forwards(createTimer, applyTimer, deleteTimer)
export class TimersController {
  constructor(
    readonly bus: Bus,
    private readonly resources: Resources,
    private readonly catalog: Catalog,
  ) {}

  @Handles(getTimer)
  async get(request: GetTimerRequest): Promise<Reply<typeof getTimer>> {
    const ref = refOf(request.timer);
    const timer = await this.resources.get(timerKind, ref);
    // It follows its actor by a moment, in which an apply must not take it for a successor's.
    if (!(await this.resources.find(actorKind, actorOfTimer(timer)))) throw notFound(timerKind, ref);
    return { timer: timerView(timer) };
  }

  @Handles(listTimers)
  async list(request: ListTimersRequest): Promise<Reply<typeof listTimers>> {
    const { atespace, actor: name } = request;
    const actor = name ? await this.resources.get(actorKind, { atespace, name }) : undefined;
    const matching = actor && { actorUid: identityOf(actor).uid };
    const { items, nextPageToken } = await paged(
      request,
      (query) => this.catalog.page(timerListing, { ...query, matching }),
      timerView,
    );
    return { timers: items, nextPageToken };
  }
}
