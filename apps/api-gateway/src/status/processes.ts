import { Injectable } from '@nestjs/common';
import { SingleFlight, unlessAborted } from '#concurrency';
import { messageOf, TorporError } from '#errors';
import { EventLog } from '#event-store';
import { type KnownWorker, noAnswer, serviceNames, statusFrom, workerService } from '#health';
import { Nats, Surveys } from '#messaging';
import { type GetStatusResponse, type ProcessIdentity, ProcessService } from '#protocol';
import { thisProcess } from '#service-host';
import { mergeScrapes } from '#telemetry';
import { recordedWorkers } from './recorded-workers.js';

const { reportHealth, reportMetrics } = ProcessService.method;
const logLimitMs = 3000;

/** Whether every service has answered, and every worker that holds a lease. */
const includeAll =
  (workers: KnownWorker[]) =>
  (answers: { process?: ProcessIdentity }[]): boolean => {
    const processes = answers.flatMap(({ process }) => process ?? []);
    const services = new Set(processes.flatMap((process) => process.services));
    const names = new Set(
      processes.filter((process) => process.services.includes(workerService)).map(({ instance }) => instance),
    );
    return (
      serviceNames.every((name) => services.has(name)) &&
      workers.every(({ name, ifSilent }) => ifSilent !== noAnswer || names.has(name))
    );
  };

/** Gathers what all the processes of the installation say about themselves. */
@Injectable()
export class Processes {
  /** A crowd of scrapers must not multiply the work. */
  private readonly scrapes = new SingleFlight<string>();

  constructor(
    private readonly surveys: Surveys,
    private readonly log: EventLog,
    private readonly nats: Nats,
  ) {}

  async status(): Promise<GetStatusResponse> {
    const workers = await this.workers();
    return statusFrom(await this.surveys.ask(reportHealth, includeAll(workers)), workers);
  }

  metrics(): Promise<string> {
    return this.scrapes.run('all', async () => {
      if (this.nats.connectedSince === undefined) return (await thisProcess.metrics()).text;
      const answers = await this.surveys.ask(reportMetrics, includeAll(await this.workers().catch(() => [])));
      return mergeScrapes(answers.map(({ text }) => text));
    });
  }

  private workers(): Promise<KnownWorker[]> {
    return unlessAborted(recordedWorkers(this.log), AbortSignal.timeout(logLimitMs)).catch(
      (cause: unknown) => {
        const message = `Cannot read the event log (${messageOf(cause)}). Check NATS and its JetStream.`;
        throw new TorporError({ code: 'UNAVAILABLE', reason: 'LOG_UNAVAILABLE', message, cause });
      },
    );
  }
}
