import { Controller } from '@nestjs/common';
import { Ctx, Payload } from '@nestjs/microservices';
import { LogReading, OutputStore } from '#actor-logs';
import { endsWithin, unlessAborted } from '#concurrency';
import { actorKind, describe, identityOf, type Kind, present, refOf, templateKind } from '#domain';
import { TorporError } from '#errors';
import { Resources, type Target } from '#event-store';
import { Handles, type Reply } from '#messaging';
import { ActorLogService, type ActorTemplate, type ReadActorLogsRequest } from '#protocol';
import type { ApiCall } from '../transport/api-call.js';

const { readActorLogs } = ActorLogService.method;

type Response = Reply<typeof readActorLogs>;
type Source = { kind: Kind; identity: Required<Target>; spec?: ActorTemplate };

const signOfLifeMs = 5000;
/** How long a line may be on its way from the worker. */
const lateLineMs = 2000;

@Controller()
export class ActorLogsController {
  constructor(
    private readonly resources: Resources,
    private readonly store: OutputStore,
  ) {}

  @Handles(readActorLogs)
  async *read(
    @Payload() request: ReadActorLogsRequest,
    @Ctx() { signal }: ApiCall,
  ): AsyncGenerator<Response> {
    const source = await this.sourceOf(request);
    const containers = present(source.spec).containers.map(({ name }) => name);
    if (request.container && !containers.includes(request.container))
      throw noSuchContainer(source, request.container, containers);
    const reading = new LogReading(this.store, source.identity, request, signal);
    await reading.seek();
    yield { cursor: reading.cursor, containers };
    yield* request.follow ? this.follow(source, reading, signal) : reading.pages();
  }

  private async *follow(
    { kind, identity }: Source,
    reading: LogReading,
    signal: AbortSignal,
  ): AsyncGenerator<Response> {
    let announce = (): void => {};
    const stopWatching = this.store.watch(identity, () => announce());
    try {
      for (let signAt = Date.now() + signOfLifeMs; ; ) {
        const news = new Promise<void>((resolve) => {
          announce = resolve;
        });
        const endAt = reading.untilMs + lateLineMs;
        const isLastLook = Date.now() >= endAt;
        yield* reading.pages();
        if (isLastLook) return;
        if (Date.now() >= signAt) {
          if (!(await this.resources.find(kind, identity))) return;
          yield { cursor: reading.cursor };
          signAt = Date.now() + signOfLifeMs;
        }
        await endsWithin(unlessAborted(news, signal), Math.max(0, Math.min(signAt, endAt) - Date.now()));
        announce();
      }
    } finally {
      stopWatching();
    }
  }

  private async sourceOf({ source }: ReadActorLogsRequest): Promise<Source> {
    if (source.case === 'actorTemplate') {
      const template = await this.resources.get(templateKind, refOf(source.value));
      return { kind: templateKind, identity: identityOf(template), spec: template.spec };
    }
    const actor = await this.resources.get(actorKind, refOf(source.value));
    return { kind: actorKind, identity: identityOf(actor), spec: actor.template };
  }
}

const noSuchContainer = ({ kind, identity }: Source, name: string, known: string[]): TorporError =>
  new TorporError({
    code: 'NOT_FOUND',
    reason: 'CONTAINER_NOT_FOUND',
    message: `The ${describe(kind, identity)} has no container "${name}". Choose among: ${known.join(', ')}.`,
  });
