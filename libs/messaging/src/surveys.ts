import { randomUUID } from 'node:crypto';
import {
  type DescMessage,
  type DescMethodUnary,
  fromBinary,
  type MessageShape,
  toBinary,
} from '@bufbuild/protobuf';
import { Inject, Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { createInbox, Empty, type Msg } from 'nats';
import { endsWithin, pause } from '#concurrency';
import { messageOf } from '#errors';
import { workerService } from '#health';
import { type ProcessIdentity, ProcessService } from '#protocol';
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

/** The promise, and the answer itself. */
const messagesPerAnswer = 2;

type Report = { process?: ProcessIdentity; services?: { name: string }[] };

const speaksOnlyFor = (worker: string, { process, services = [] }: Report): boolean =>
  process?.instance === worker &&
  [...process.services, ...services.map(({ name }) => name)].every((name) => name === workerService);

/** Questions to every process, and this process's answers to them. */
@Injectable()
export class Surveys implements OnApplicationBootstrap {
  /** The worker that this process is, if it is one. */
  private readonly worker: string | undefined;

  constructor(
    private readonly nats: Nats,
    @Inject(wire.ownAddress) address: wire.Address = wire.methodOwner,
  ) {
    this.worker = wire.workerIn(address);
  }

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
    const heardFrom = new Map<string, number>();
    function receive(reply: Msg): void {
      const worker = wire.workerIn(reply.subject);
      if (worker) heardFrom.set(worker, (heardFrom.get(worker) ?? 0) + 1);
      if (worker && Number(heardFrom.get(worker)) > messagesPerAnswer) return;
      if (reply.headers?.hasError) return;
      if (reply.data.length === 0) promised++;
      else {
        const answer = fromBinary(method.output, reply.data);
        if (worker && !speaksOnlyFor(worker, answer as Report)) throw new Error('it speaks for another');
        answers.push(answer);
      }
      onProgress();
    }
    const inbox = createInbox();
    const subscriptions = [inbox, wire.answerSubject(inbox, '*')].map((subject) =>
      this.nats.connection.subscribe(subject, {
        callback: (error, reply) => {
          try {
            if (!error) receive(reply);
          } catch (err) {
            log.warn(`An answer on ${reply.subject} is left out: ${messageOf(err)}`);
          }
        },
      }),
    );
    for (const to of [wire.everyReplica, wire.everyWorker])
      this.nats.connection.publish(wire.subjectOf(to, method), Empty, { reply: inbox });
    await pause(this.nats.replicas > 1 ? rollCallMs.cluster : rollCallMs.oneMachine);
    const complete = new Promise<void>((resolve) => {
      onProgress = () => answers.length >= promised && areComplete(answers) && resolve();
      onProgress();
    });
    await endsWithin(complete, surveyLimitMs);
    for (const subscription of subscriptions) subscription.unsubscribe();
    return answers;
  }

  private answer<Output extends DescMessage>(
    method: Question<Output>,
    work: () => Promise<MessageShape<Output>>,
  ): void {
    const address = this.worker ? wire.everyWorker : wire.everyReplica;
    this.nats.connection.subscribe(wire.subjectOf(address, method), {
      queue: ownGroup,
      callback: async (error, question) => {
        if (error || !question.reply) return;
        const subject = wire.answerSubject(question.reply, this.worker);
        try {
          this.nats.connection.publish(subject, Empty);
          this.nats.connection.publish(subject, toBinary(method.output, await work()));
        } catch (err) {
          if (!this.nats.connection.isClosed())
            log.warn({ err }, `Cannot answer ${method.name}: ${messageOf(err)}`);
        }
      },
    });
  }
}
