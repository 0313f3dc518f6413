import { randomUUID } from 'node:crypto';
import {
  type DescMessage,
  type DescMethodUnary,
  fromBinary,
  type MessageShape,
  toBinary,
} from '@bufbuild/protobuf';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { createInbox, Empty } from 'nats';
import { endsWithin, pause } from '#concurrency';
import { messageOf } from '#errors';
import { ProcessService } from '#protocol';
import { thisProcess } from '#service-host';
import { loggerFor } from '#telemetry';
import { Nats } from './nats.js';
import * as wire from './wire.js';

type Question<Output extends DescMessage> = DescMethodUnary<DescMessage, Output>;

/** A process says at once that it will answer. This is how long one that nobody expects has for that. */
const rollCallMs = { oneMachine: 100, cluster: 500 };
const surveyLimitMs = 4000;

/** The services of one process share a queue group, so that the process answers once. */
const ownGroup = randomUUID();

const log = loggerFor('messaging');

/** Questions to every process, and this process's answers to them. */
@Injectable()
export class Surveys implements OnApplicationBootstrap {
  constructor(private readonly nats: Nats) {}

  onApplicationBootstrap(): void {
    this.answer(ProcessService.method.reportHealth, () => thisProcess.health());
    this.answer(ProcessService.method.reportMetrics, () => thisProcess.metrics());
  }

  /** Gives the answers once they are complete and no more are promised, or else those that came in time. */
  async ask<Output extends DescMessage>(
    method: Question<Output>,
    areComplete: (answers: MessageShape<Output>[]) => boolean,
  ): Promise<MessageShape<Output>[]> {
    const answers: MessageShape<Output>[] = [];
    let promised = 0;
    let onProgress = (): void => {};
    const inbox = this.nats.connection.subscribe(createInbox(), {
      callback: (error, reply) => {
        if (error || reply.headers?.hasError) return;
        if (reply.data.length === 0) promised++;
        else answers.push(fromBinary(method.output, reply.data));
        onProgress();
      },
    });
    this.nats.connection.publish(wire.subjectOf(wire.everyReplica, method), Empty, {
      reply: inbox.getSubject(),
    });
    await pause(this.nats.replicas > 1 ? rollCallMs.cluster : rollCallMs.oneMachine);
    const complete = new Promise<void>((resolve) => {
      onProgress = () => answers.length >= promised && areComplete(answers) && resolve();
      onProgress();
    });
    await endsWithin(complete, surveyLimitMs);
    inbox.unsubscribe();
    return answers;
  }

  private answer<Output extends DescMessage>(
    method: Question<Output>,
    work: () => Promise<MessageShape<Output>>,
  ): void {
    this.nats.connection.subscribe(wire.subjectOf(wire.everyReplica, method), {
      queue: ownGroup,
      callback: async (error, question) => {
        if (error) return;
        try {
          question.respond(Empty);
          question.respond(toBinary(method.output, await work()));
        } catch (err) {
          if (!this.nats.connection.isClosed())
            log.warn({ err }, `Cannot answer ${method.name}: ${messageOf(err)}`);
        }
      },
    });
  }
}
