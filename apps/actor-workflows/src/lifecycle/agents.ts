import type { DescMessage, DescMethodUnary, MessageInitShape, MessageShape } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { holderOf, present } from '#domain';
import { Background, Bus, workerAddress } from '#messaging';
import { type ActorRecord, AgentService, type InspectResponse } from '#protocol';

const inspectLimitMs = 3000;

/** Calls the agent of the worker that holds an actor. */
@Injectable()
export class Agents {
  constructor(
    private readonly bus: Bus,
    private readonly background: Background,
  ) {}

  call<Input extends DescMessage, Output extends DescMessage>(
    actor: ActorRecord,
    method: DescMethodUnary<Input, Output>,
    request: MessageInitShape<Input>,
  ): Promise<MessageShape<Output>> {
    // No patience: when an agent is away, the workflow must look at its lease instead of waiting.
    const options = {
      to: workerAddress(present(holderOf(actor))),
      patienceMs: 0,
      signal: this.background.signal,
    };
    return this.bus.call(method, request, options);
  }

  /** What is on a worker, or on it of one actor. Undefined if it does not answer at once. */
  inspect(worker: string, actorUid = ''): Promise<InspectResponse | undefined> {
    const options = { to: workerAddress(worker), patienceMs: 0, signal: AbortSignal.timeout(inspectLimitMs) };
    return this.bus.call(AgentService.method.inspect, { actorUid }, options).catch(() => undefined);
  }
}
