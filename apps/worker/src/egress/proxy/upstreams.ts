import { Agent } from 'node:http';
import { type ClientHttp2Session, connect } from 'node:http2';
import type { Socket } from 'node:net';
import type { Gate } from './gate.js';
import type { RequestHead } from './request-head.js';

/** Shorter than most servers keep an idle connection, so that few requests meet one that is closing. */
const idleMs = 4000;

export type Session = { session: ClientHttp2Session; release(): void };

/**
 * The outside connections that serve one connection from the sandbox, and end with it. Only those to the
 * first host that it asked for are kept between requests, which bounds them.
 */
export class Upstreams {
  private home: string | undefined;
  private agent: Agent | undefined;
  private session: Promise<ClientHttp2Session> | undefined;

  constructor(
    private readonly gate: Gate,
    private readonly dialled: { port: number; secure: boolean },
    private readonly signal: AbortSignal,
  ) {}

  agentFor(head: RequestHead): Agent {
    if (!this.isHome(head)) return this.newAgent(head, false);
    this.agent ??= this.newAgent(head, true);
    return this.agent;
  }

  async sessionFor(head: RequestHead): Promise<Session> {
    if (!this.isHome(head)) {
      const session = await this.newSession(head, () => {});
      return { session, release: () => session.destroy() };
    }
    if (!this.session) {
      const forget = (): void => {
        if (this.session === opening) this.session = undefined;
      };
      const opening = this.newSession(head, forget);
      opening.catch(forget);
      this.session = opening;
    }
    return { session: await this.session, release: () => {} };
  }

  private isHome({ hostname }: RequestHead): boolean {
    if (this.gate.dialsPerRequest) return false;
    this.home ??= hostname;
    return this.home === hostname;
  }

  private dial(head: RequestHead, alpn: 'http/1.1' | 'h2'): Promise<Socket> {
    const { port, secure } = this.dialled;
    return this.gate.dial(
      { hostname: head.hostname, port },
      { signal: this.signal, alpn: secure ? alpn : undefined },
      head,
    );
  }

  private newAgent(head: RequestHead, keepAlive: boolean): Agent {
    return Object.assign(new Agent({ keepAlive, maxFreeSockets: 2, timeout: idleMs }), {
      createConnection: (_: unknown, done: (error: Error | null, socket?: Socket) => void): void => {
        this.dial(head, 'http/1.1').then((socket) => done(null, socket), done);
      },
    });
  }

  private async newSession(head: RequestHead, onEnd: () => void): Promise<ClientHttp2Session> {
    const socket = await this.dial(head, 'h2');
    const scheme = this.dialled.secure ? 'https' : 'http';
    const session = connect(`${scheme}://${head.hostname}`, {
      createConnection: () => socket,
      settings: { enablePush: false },
    });
    return session.on('error', onEnd).on('goaway', onEnd).on('close', onEnd);
  }
}
