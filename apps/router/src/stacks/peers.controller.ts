import { Controller } from '@nestjs/common';
import { actorPrincipal } from '#authentication';
import { Counts } from '#concurrency';
import { identityOf, present } from '#domain';
import { type PeerName, peerHost } from '#egress';
import { TorporError } from '#errors';
import { LogMirror, Resources, requirePlacedOnCaller } from '#event-store';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import type { TunnelStream } from '#tunnel';
import { Connector, placementIfRunning, Tunnels, Wait } from '#waking';
import { discreet } from '../refusal.js';
import { Balancer, type Member, noMember } from './balancer.js';
import { join } from './join.js';
import { Neighbourhood } from './neighbourhood.js';
import { RoleTraffic } from './role-traffic.js';

const { resolvePeer, connectPeer, listPeers } = pb.PeerService.method;

/** Above what a worker lets one actor have, so this binds only a worker that does not. */
const mostConnections = 1024;
const callBackLimitMs = 10_000;

/** Connects the members of a stack to each other. Workers accept no tunnel from each other, so both ends are a router's. */
@Controller()
export class PeersController {
  private readonly connectionsByActor = new Counts();

  constructor(
    private readonly resources: Resources,
    private readonly mirror: LogMirror,
    private readonly balancer: Balancer,
    private readonly traffic: RoleTraffic,
    private readonly connector: Connector,
    private readonly tunnels: Tunnels,
  ) {}

  @Handles(resolvePeer)
  async resolve(request: pb.ResolvePeerRequest): Promise<Reply<typeof resolvePeer>> {
    const self = await requirePlacedOnCaller(this.resources, request);
    const peer = await this.around(self, async (around) => {
      const name = around.addresses.named(request.hostname);
      return name && { address: around.addresses.addressOf(name), ports: await around.portsAt(name) };
    });
    return peer ?? {};
  }

  @Handles(listPeers)
  async list(request: pb.ListPeersRequest): Promise<Reply<typeof listPeers>> {
    const self = await requirePlacedOnCaller(this.resources, request);
    return (await Neighbourhood.of(self, this.mirror.current())).list();
  }

  @Handles(connectPeer)
  async connect(request: pb.ConnectPeerRequest): Promise<void> {
    const self = await requirePlacedOnCaller(this.resources, request);
    const release = this.count(identityOf(self).uid);
    let peer: TunnelStream | undefined;
    try {
      peer = await this.reachPeer(self, request);
      void join(await this.callBack(self, request.call), peer).finally(release);
    } catch (error) {
      peer?.abandon();
      release();
      throw discreet(error);
    }
  }

  /** Gives what `use` finds. Nothing is missing but by the log itself. */
  private async around<Result>(
    self: pb.ActorRecord,
    use: (around: Neighbourhood) => Promise<Result | undefined>,
  ): Promise<Result | undefined> {
    const recent = await Neighbourhood.of(self, this.mirror.recent()).catch(() => undefined);
    return (recent && (await use(recent))) ?? use(await Neighbourhood.of(self, this.mirror.current()));
  }

  private async reachPeer(self: pb.ActorRecord, request: pb.ConnectPeerRequest): Promise<TunnelStream> {
    let name: PeerName | undefined;
    const stream = await this.around(self, async (around) => {
      name = around.addresses.at(request.address);
      if (!name) return undefined;
      const choice = {
        view: around.view,
        seats: around.seatsAt(name),
        key: request.key || undefined,
        isByName: name.index !== undefined,
      };
      return this.balancer.reach(choice, async (member) => {
        const port = await around.portIn(member, request.port);
        if (port === undefined) throw portNotOpen(member, request.port);
        return this.open(member, port, actorPrincipal(identityOf(self)));
      });
    });
    if (stream) return stream;
    throw name ? noMember(peerHost(name)) : peerGone(request.address);
  }

  private async open({ seat, actor }: Member, port: number, principal: string): Promise<TunnelStream> {
    const placement = placementIfRunning(actor);
    const destination = { actor: identityOf(actor), port, placement, principal };
    const stopCounting = this.traffic.begin(seat);
    try {
      const stream = await this.connector.connect(
        destination,
        new Wait(destination.actor, new AbortController()),
      );
      stream.notify({ type: 'half-open' });
      if (stream.destroyed) stopCounting();
      else stream.once('close', stopCounting);
      return stream;
    } catch (error) {
      stopCounting();
      throw error;
    }
  }

  private callBack(self: pb.ActorRecord, call: string): Promise<TunnelStream> {
    const target = { uid: identityOf(self).uid, port: 0, call };
    return this.tunnels.openAt(present(self.placement), target, AbortSignal.timeout(callBackLimitMs));
  }

  private count(uid: string): () => void {
    if (this.connectionsByActor.of(uid) >= mostConnections) throw tooManyConnections();
    this.connectionsByActor.add(uid, 1);
    return () => this.connectionsByActor.add(uid, -1);
  }
}

const peerGone = (address: string): TorporError =>
  new TorporError({
    code: 'NOT_FOUND',
    reason: 'NO_SUCH_PEER',
    message: `The stack has no role or member at ${address} any more. Look its name up again.`,
  });

const portNotOpen = ({ seat }: Member, port: number): TorporError =>
  new TorporError({
    code: 'PERMISSION_DENIED',
    reason: 'PEER_PORT_NOT_OPEN',
    message: `Port ${port} of the role "${seat.role.name}" is not open to its peers. List it in the role's "ports".`,
  });

const tooManyConnections = (): TorporError =>
  new TorporError({
    code: 'RESOURCE_EXHAUSTED',
    reason: 'EGRESS_LIMIT',
    message: `The actor has ${mostConnections} connections to its peers. Close some.`,
  });
