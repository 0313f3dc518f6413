import { type Failure, messageOf, statusCodes, TorporError } from '#errors';
import type { Link } from './link.js';
import type { TunnelCertificate } from './tunnel-certificate.js';
import type { TunnelStream } from './tunnel-stream.js';
import { type Acceptance, Frame, pingIntervalMs, type TunnelTarget } from './wire.js';
import { WorkerLinks } from './worker-links.js';

export type TunnelRequest = TunnelTarget & { worker: string; address: string; signal: AbortSignal };

/** A kept link may lead to a machine that is gone, which closes nothing. */
const silenceLimitMs = 3 * pingIntervalMs;

/** A router's way to the actors on every worker. */
export class TunnelPool {
  private readonly byWorker = new Map<string, WorkerLinks>();
  private readonly used = new WeakSet<Link>();

  constructor(private readonly certificate: TunnelCertificate) {}

  /** Connects to a port of an actor, through its worker. The signal bounds the wait, not the tunnel. */
  async open({ worker, address, signal, ...target }: TunnelRequest): Promise<TunnelStream> {
    for (let isFirstTry = true; ; isFirstTry = false) {
      const links = this.linksTo(worker, address);
      let mayBeStale = false;
      try {
        const link = await links.take(signal);
        mayBeStale = isFirstTry && this.used.has(link);
        this.used.add(link);
        return await ask(link, target, signal, mayBeStale);
      } catch (error) {
        signal.throwIfAborted();
        if (error instanceof TorporError) throw error;
        if (!mayBeStale) throw unreachable(error);
        links.dropFree();
      }
    }
  }

  close(): void {
    for (const links of this.byWorker.values()) links.close();
  }

  private linksTo(worker: string, address: string): WorkerLinks {
    const key = `${worker} ${address}`;
    const links =
      this.byWorker.get(key) ??
      new WorkerLinks(
        worker,
        address,
        () => this.certificate.context,
        () => this.byWorker.delete(key),
      );
    this.byWorker.set(key, links);
    return links;
  }
}

function ask(
  link: Link,
  target: TunnelTarget,
  signal: AbortSignal,
  mayBeStale: boolean,
): Promise<TunnelStream> {
  return new Promise((resolve, reject) => {
    if (link.socket.destroyed) throw new Error('it closed the connection');
    const stream = link.carry();
    stream.allowHalfOpen = false;
    const silence = mayBeStale
      ? setTimeout(() => fail(new Error('it does not answer')), silenceLimitMs)
      : undefined;
    function settle(): void {
      clearTimeout(silence);
      signal.removeEventListener('abort', abort);
      link.off('control', hear);
      stream.off('error', fail);
    }
    function fail(error: unknown): void {
      settle();
      stream.abandon();
      reject(error);
    }
    function hear(type: Frame, body: Buffer): void {
      if (type === Frame.accept) {
        const acceptance: Acceptance = body.length > 0 ? JSON.parse(body.toString()) : {};
        stream.takesAnotherRequest = acceptance.takesMoreRequests === true;
        settle();
        resolve(stream);
      } else if (type === Frame.refuse) {
        reject(refusalIn(body));
        settle();
        stream.destroy();
      } else if (type === Frame.ping) silence?.refresh();
      else fail(new Error('it closed the tunnel'));
    }
    const abort = (): void => fail(signal.reason);
    signal.addEventListener('abort', abort);
    link.on('control', hear);
    stream.on('error', fail);
    if (signal.aborted) abort();
    else link.send(Frame.open, target);
  });
}

function refusalIn(body: Buffer): TorporError {
  const { code, reason, message }: Failure = JSON.parse(body.toString());
  if (!statusCodes.includes(code) || !/^[A-Z0-9_]+$/.test(reason))
    throw new Error('its refusal is malformed');
  return new TorporError({ code, reason: String(reason), message: String(message) });
}

const unreachable = (cause: unknown): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'WORKER_UNREACHABLE',
    message: `The actor's worker cannot be reached (${messageOf(cause).trim()}). Try again.`,
    cause,
  });
