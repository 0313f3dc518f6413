import {
  effectiveSettings,
  identityOf,
  notInStack,
  present,
  refOf,
  servingSpec,
  sizeOfRole,
  stackKind,
  templateKind,
} from '#domain';
import { AddressBook, type PeerName, peerHost, peerHttpPort } from '#egress';
import type { View } from '#event-store';
import type { Reply } from '#messaging';
import {
  type ActorRecord,
  ActorState,
  type PeerService,
  type StackLink,
  type StackRecord,
  type StackRole,
} from '#protocol';
import type { Member } from './balancer.js';
import { memberIn, type Seat, seatsOfRole } from './seats.js';

type PeerList = Reply<typeof PeerService.method.listPeers>;

/** What one member can reach: the roles and members of its own replica of its stack. */
export class Neighbourhood {
  readonly addresses: AddressBook;

  private constructor(
    private readonly self: ActorRecord,
    private readonly link: StackLink,
    private readonly stack: StackRecord,
    readonly view: View,
  ) {
    const spec = servingSpec(stack);
    this.addresses = new AddressBook(new Map(spec.roles.map((role) => [role.name, sizeOfRole(spec, role)])));
  }

  static async of(self: ActorRecord, view: View): Promise<Neighbourhood> {
    const link = self.stack;
    const stack =
      link && (await view.find(stackKind, { atespace: identityOf(self).atespace, name: link.name }));
    if (!link || stack?.metadata?.uid !== link.uid) throw notInStack(self);
    return new Neighbourhood(self, link, stack, view);
  }

  seatsAt(name: PeerName): Seat[] {
    const { index } = name;
    const seats = seatsOfRole(this.stack, this.roleOf(name), this.link.replica);
    return index === undefined ? seats : seats.slice(index, index + 1);
  }

  /** The members at both ends speak for all, also in the middle of a rollout that changes their port. */
  async portsAt(name: PeerName): Promise<number[]> {
    const seats = this.seatsAt(name);
    const role = this.roleOf(name);
    const ports = [peerHttpPort, ...role.ports, role.settings?.port ?? []].flat();
    for (const seat of new Set([seats[0], seats.at(-1)])) {
      const actor = seat && (await memberIn(seat, this.view));
      if (actor) ports.push(await this.ownPortOf(actor));
    }
    return [...new Set(ports)].sort((one, other) => one - other);
  }

  /** Where in the member a dialled port leads, if it is open to peers. */
  async portIn({ seat, actor }: Member, dialled: number): Promise<number | undefined> {
    if (seat.role.ports.includes(dialled) && dialled !== peerHttpPort) return dialled;
    const own = await this.ownPortOf(actor);
    return dialled === own || dialled === peerHttpPort ? own : undefined;
  }

  async list(): Promise<PeerList> {
    const { replica, role, index } = this.link;
    const spec = servingSpec(this.stack);
    const roles = spec.roles.map(async ({ name }) => ({
      name,
      host: peerHost({ role: name }),
      ports: await this.portsAt({ role: name }),
      members: await Promise.all(
        this.seatsAt({ role: name })
          .slice(0, sizeOfRole(spec, this.roleOf({ role: name })))
          .map(async (seat) =>
            peerOf(seat.name, { role: name, index: seat.index }, await memberIn(seat, this.view)),
          ),
      ),
    }));
    return {
      stack: { ...identityOf(this.stack), replica },
      self: peerOf(identityOf(this.self).name, { role, index }, this.self),
      roles: await Promise.all(roles),
    };
  }

  private roleOf({ role }: PeerName): StackRole {
    return present(servingSpec(this.stack).roles.find(({ name }) => name === role));
  }

  private async ownPortOf(actor: ActorRecord): Promise<number> {
    return effectiveSettings(actor, await this.view.find(templateKind, refOf(actor.template?.metadata))).port;
  }
}

const peerOf = (
  name: string,
  place: Required<PeerName>,
  actor: ActorRecord | undefined,
): Required<PeerName> & { name: string; host: string; state: string } => ({
  name,
  ...place,
  host: peerHost(place),
  state: actor ? ActorState[actor.state] : 'MISSING',
});
