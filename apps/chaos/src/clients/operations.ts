import { present } from '#domain';
import { messageOf, type StatusCode, TorporError } from '#errors';
import type { Lab } from '#lab';
import { connect, type ResourceMetadata, TagScope, type TorporClient } from '#sdk';
import { atespace, type Operation, type Verb } from '../history/records.js';
import type { Recorder } from '../history/run-directory.js';
import { type Call, callProbe, type Result } from './ingress-call.js';

export type Order = Pick<Operation, 'verb' | 'name' | 'source'> &
  Pick<Call, 'meanwhile'> & {
    /** Which gateway or router to use. */
    replica?: number;
    /** When the client gives up and hangs up. */
    patienceMs?: number;
    signal?: AbortSignal;
  };

export const ref = (name = ''): { atespace: string; name: string } => ({ atespace, name });
export const probeTemplate = ref('probe');

const refusingCodes: StatusCode[] = [
  'NOT_FOUND',
  'ALREADY_EXISTS',
  'FAILED_PRECONDITION',
  'ABORTED',
  'RESOURCE_EXHAUSTED',
];

/** Uses the public API and ingress, once for each order and with no retry, and records what came of it. */
export class Operations {
  private readonly gateways: TorporClient[];
  private lastId = 0;

  constructor(
    private readonly lab: Lab,
    private readonly recorder: Recorder,
  ) {
    this.gateways = lab.gateways.map(({ grpc }) => connect({ endpoint: grpc, token: lab.token }));
  }

  close(): void {
    for (const gateway of this.gateways) gateway.close();
  }

  async perform(order: Order): Promise<Operation> {
    const { verb, name, source, patienceMs = 100_000 } = order;
    const id = ++this.lastId;
    const hangUp = new AbortController();
    const abort = (): void => hangUp.abort();
    const timer = setTimeout(abort, patienceMs);
    order.signal?.addEventListener('abort', abort);
    const start = Date.now();
    const result = await this.send(id, order, hangUp.signal).catch(
      (error: unknown): Result =>
        hangUp.signal.aborted ? { outcome: 'unknown', reason: 'HUNG_UP' } : failureOf(error),
    );
    const operation: Operation = {
      type: 'operation',
      id,
      verb,
      name,
      source,
      start,
      end: Date.now(),
      ...result,
    };
    clearTimeout(timer);
    order.signal?.removeEventListener('abort', abort);
    this.recorder.add(operation);
    return operation;
  }

  private async send(id: number, order: Order, signal: AbortSignal): Promise<Result> {
    const { verb, name, replica = 0, meanwhile } = order;
    if (verb === 'call') {
      const router = present(this.lab.routers[replica]).url;
      return callProbe({ router, token: this.lab.token, actor: name, id, signal, meanwhile });
    }
    const metadata = await command(present(this.gateways[replica]), { ...order, verb }, { signal });
    return { outcome: 'ok', resource: metadata && { uid: metadata.uid, version: Number(metadata.version) } };
  }
}

async function command(
  { control, storage, timeline }: TorporClient,
  { verb, name, source }: Order & { verb: Exclude<Verb, 'call'> },
  options: { signal: AbortSignal },
): Promise<ResourceMetadata | undefined> {
  const target = ref(name);
  switch (verb) {
    case 'create':
    case 'clone': {
      const actor = {
        metadata: target,
        actorTemplate: probeTemplate,
        sourceTag: source ? ref(source) : undefined,
      };
      return (await control.createActor({ actor }, options)).metadata;
    }
    case 'resume':
    case 'suspend':
    case 'pause':
    case 'revert':
      return (await control[`${verb}Actor`]({ actor: target }, options)).actor?.metadata;
    case 'checkpoint':
      await timeline.checkpointActor({ actor: target, name: source }, options);
      return undefined;
    case 'rewind':
      return (await timeline.rewindActor({ actor: target, point: source }, options)).actor?.metadata;
    case 'fork':
      return (await timeline.forkActor({ actor: ref(source), names: [name] }, options)).actors[0]?.metadata;
    case 'delete':
      return (await control.deleteActor({ actor: target, anyState: true }, options)).metadata;
    case 'tag': {
      const tag = { metadata: target, sourceActor: ref(source), scope: TagScope.ATESPACE };
      return (await control.createTag({ tag }, options)).metadata;
    }
    case 'untag':
      return (await control.deleteTag({ tag: target }, options)).metadata;
    case 'collect':
      await storage.collectGarbage({}, options);
      return undefined;
  }
}

function failureOf(error: unknown): Result {
  const message = messageOf(error);
  if (!(error instanceof TorporError)) return { outcome: 'unknown', reason: 'CONNECTION_FAILED', message };
  return {
    outcome: refusingCodes.includes(error.code) ? 'refused' : 'unknown',
    reason: error.reason,
    message,
  };
}
