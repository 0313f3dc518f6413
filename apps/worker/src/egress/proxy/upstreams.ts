import { Agent } from 'node:http';
import { type ClientHttp2Session, connect } from 'node:http2';
import type { Socket } from 'node:net';
import type { Gate } from './gate.js';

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

  agentFor(hostname: string): Agent {
    if (!this.isHome(hostname)) return this.newAgent(hostname, false);
    this.agent ??= this.newAgent(hostname, true);
    return this.agent;
  }

  async sessionFor(hostname: string): Promise<Session> {
    if (!this.isHome(hostname)) {
      const session = await this.newSession(hostname, () => {});
      return { session, release: () => session.destroy() };
    }
    if (!this.session) {
      const forget = (): void => {
        if (this.session === opening) this.session = undefined;
      };
      const opening = this.newSession(hostname, forget);
      opening.catch(forget);
      this.session = opening;
    }
    return { session: await this.session, release: () => {} };
  }

  private isHome(hostname: string): boolean {
    this.home ??= hostname;
    return this.home === hostname;
  }

  private dial(hostname: string, alpn: 'http/1.1' | 'h2'): Promise<Socket> {
    const { port, secure } = this.dialled;
    return this.gate.dial({ hostname, port }, { signal: this.signal, alpn: secure ? alpn : undefined });
  }

  private newAgent(hostname: string, keepAlive: boolean): Agent {
    return Object.assign(new Agent({ keepAlive, maxFreeSockets: 2, timeout: idleMs }), {
      createConnection: (_: unknown, done: (error: Error | null, socket?: Socket) => void): void => {
        this.dial(hostname, 'http/1.1').then((socket) => done(null, socket), done);
      },
    });
  }

  private async newSession(hostname: string, onEnd: () => void): Promise<ClientHttp2Session> {
    const socket = await this.dial(hostname, 'h2');
    const scheme = this.dialled.secure ? 'https' : 'http';
    const session = connect(`${scheme}://${hostname}`, {
      createConnection: () => socket,
      settings: { enablePush: false },
    });
    return session.on('error', onEnd).on('goaway', onEnd).on('close', onEnd);
  }
}
