import type { Duplex } from 'node:stream';
import { type CaptureRequest, SnapshotContentScope } from '#protocol';
import type { Spared } from '#sandbox';
import type { Tunnel } from '#tunnel';
import type { Instance } from '../instances/instance.js';
import { type Connection, type ConnectionEvents, Inbound, Outbound } from './connection.js';
import type { Tether } from './tether.js';
import { Unclaimed } from './unclaimed.js';

/** What the next save does with the actor: it sleeps, it sleeps and wakes elsewhere, it runs on, or it loses its memory. */
type Prospect = 'sleep' | 'leave' | 'run-on' | 'forget';

/** A connection that is set aside for a save. It has a tether if this worker holds its other end. */
type Aside = { stream: Duplex; tether?: Tether };

type Holder = 'router' | 'worker';

/** With the capture's id in it, a name fits no other state of the actor than the one that it was given in. */
const prefixOf = (captureId: string, holder: Holder): string => `${captureId}/${holder}/`;

/**
 * The connections that one actor may sleep with. A router keeps a WebSocket. This keeps the others, and so goes on
 * from the instance that was saved to the one that is restored.
 */
export class OpenConnections {
  /** Whether it was restored with some. */
  wereTakenUp = false;
  /** Set from the end of the capture until the actor is back. */
  isHeld = false;
  /** Whether the worker may hold those of one more sleeper. */
  hasRoom = (): boolean => true;
  onDisturbed = (): void => {};

  private readonly inbound = new Set<Inbound>();
  private readonly outbound = new Set<Outbound>();
  private readonly unclaimed = new Unclaimed();
  private prospect: Prospect = 'sleep';
  /** Set while the save is under way. */
  private spared: Map<Connection, Duplex> | undefined;
  private readonly aside = new Map<string, Aside>();
  private wereUsed = false;

  constructor(public instance: Instance) {}

  /** Whether the program has something to do about those that are set aside. */
  get areDisturbed(): boolean {
    const hasNews = ({ stream, tether }: Aside): boolean =>
      stream.destroyed || stream.readableLength > 0 || tether?.isSlack === false;
    return this.aside.size > 0 && (this.wereUsed || [...this.aside.values()].some(hasNews));
  }

  /** What a capture with them has to say of itself. */
  get summary(): { keepsConnections: boolean; keepsOutbound: boolean } {
    const keepsOutbound = [...this.aside.values()].some(({ tether }) => tether);
    return { keepsConnections: this.aside.size > 0, keepsOutbound };
  }

  get forCheckpoint(): Spared {
    if (this.prospect === 'run-on') return { unsaved: [...(this.spared?.values() ?? [])] };
    return { saved: new Map([...this.aside].map(([name, { stream }]) => [name, stream])) };
  }

  /** Gives what the tunnel is to be joined to. */
  addInbound(stream: Duplex, tunnel: Tunnel): Duplex {
    const { policy, activity } = this.instance;
    const mayBeKept = policy.keepsWebsockets || policy.keepsOutbound;
    const connection = mayBeKept && this.add(this.inbound, new Inbound(stream, this.events, tunnel));
    tunnel.onAnotherRequest(() => {
      this.instance.activity.renew(tunnel);
      if (connection) connection.requestBeganAt = performance.now();
    });
    if (!connection) return stream;
    activity.excuse(tunnel, () => this.mayStayOpen(connection));
    return connection.tether;
  }

  addOutbound(stream: Duplex): Outbound | undefined {
    if (!this.instance.policy.keepsOutbound) return undefined;
    return this.add(this.outbound, new Outbound(stream, this.events));
  }

  claim(name: string): Duplex {
    return this.unclaimed.claim(name);
  }

  /** Whether the actor could be saved now without harm to it, so that it need not keep the actor awake. */
  mayStayOpen(connection: Inbound | Outbound): boolean {
    if (this.spared) return this.spared.has(connection);
    const { prospect } = this;
    const runsOn = prospect === 'run-on';
    if (prospect === 'forget' || !(runsOn || connection.isQuiet)) return false;
    if (this.routerKeeps(connection)) return true;
    if (!this.instance.policy.keepsOutbound || prospect === 'leave') return false;
    if (connection instanceof Outbound) return connection.flows > 0 && (runsOn || this.hasRoom());
    // Only an answer from outside would wake the actor for it, so it must have asked for one since.
    const { requestBeganAt } = connection;
    return [...this.outbound].some((call) => call.askedAt >= requestBeganAt && this.mayStayOpen(call));
  }

  /** `goOn` or `hold` must follow. */
  prepareFor({ scope, keepRunning, leavesWorker }: CaptureRequest): void {
    if (this.instance.diskStop) this.prospect = 'forget';
    else if (keepRunning) this.prospect = 'run-on';
    else if (scope !== SnapshotContentScope.FULL) this.prospect = 'forget';
    else this.prospect = leavesWorker ? 'leave' : 'sleep';
  }

  /** Settles which ones stay open, and stops their traffic unless the actor is to run on. */
  async setAside(captureId: string): Promise<void> {
    const staying = [...this.inbound, ...this.outbound].filter((each) => this.mayStayOpen(each));
    this.spared = new Map(staying.map((connection) => [connection, connection.tether.attached]));
    this.wereUsed = false;
    if (this.prospect === 'run-on') return;
    await Promise.all(
      staying.map(async (connection, index) => {
        const { tether } = connection;
        if (!this.routerKeeps(connection))
          return void this.aside.set(prefixOf(captureId, 'worker') + index, {
            stream: tether.detach(),
            tether,
          });
        const name = prefixOf(captureId, 'router') + index;
        const stream = await connection.handOver({ captureId, name });
        if (stream) this.aside.set(name, { stream });
      }),
    );
  }

  hold(): void {
    this.isHeld = true;
  }

  /** For a sandbox that lives on. Does nothing once they are held. */
  goOn(): void {
    if (this.isHeld) return;
    for (const [name, { stream, tether }] of this.putBack()) {
      if (tether) tether.attach(stream);
      else this.unclaimed.offer(this.instance, name, stream);
    }
  }

  /** Joins the restored streams of that capture to their other ends, and closes whatever has none. */
  takeUp(instance: Instance, captureId: string, restored: Map<string, Duplex>): void {
    if (instance !== this.instance) instance.activity.inherit(this.instance.activity);
    this.instance = instance;
    const held = this.putBack();
    for (const [name, stream] of restored) {
      const tether = held.get(name)?.tether;
      held.delete(name);
      if (tether) tether.attach(stream);
      else if (name.startsWith(prefixOf(captureId, 'router'))) this.unclaimed.offer(instance, name, stream);
      else stream.destroy();
    }
    this.wereTakenUp = [...restored.values()].some(({ destroyed }) => !destroyed);
    for (const { tether } of held.values()) tether?.destroy();
    // The program gets its moment to see what it has missed.
    for (const connection of [...this.inbound, ...this.outbound]) connection.usedAt = performance.now();
  }

  /** Closes those that are held. */
  drop(): void {
    for (const { tether } of this.putBack().values()) tether?.destroy();
    this.onDisturbed();
  }

  private putBack(): Map<string, Aside> {
    const aside = new Map(this.aside);
    this.aside.clear();
    this.spared = undefined;
    this.isHeld = false;
    this.prospect = 'sleep';
    return aside;
  }

  private routerKeeps(connection: Connection): connection is Inbound & { isWebSocket: true } {
    return connection instanceof Inbound && connection.isWebSocket && this.instance.policy.keepsWebsockets;
  }

  private add<Added extends Connection>(all: Set<Added>, connection: Added): Added {
    all.add(connection);
    connection.tether.once('close', () => {
      all.delete(connection);
      if ([...this.aside.values()].some(({ tether }) => tether === connection.tether)) this.onDisturbed();
    });
    return connection;
  }

  private readonly events: ConnectionEvents = {
    used: () => {
      this.wereUsed = true;
      this.instance.activity.touch();
    },
    written: () => {
      const { instance } = this;
      const mayRun = instance.phase === 'running' || (instance.phase === 'capturing' && !this.spared);
      // A thaw that fails is tried again by the idle watch.
      if (instance.frozen && mayRun) instance.setFrozen(false).catch(() => {});
    },
    disturbed: () => this.onDisturbed(),
  };
}
