import { present } from '#domain';
import type { Lab, Member, WorkerMember } from '#lab';

/** A fault with its victims. */
export type Strike = {
  members: Member[];
  /** Others whose earlier faults must be healed first. */
  peers?: Member[];
  inflict(): Promise<unknown>;
  heal(): Promise<unknown>;
};

/** `choice`, from 0 up to 1, picks among the possible victims. */
type Fault = { count: number; aim(lab: Lab, choice: number): Strike | Promise<Strike> };

const oneOf = <Item>(items: Item[], choice: number): Item =>
  present(items[Math.floor(choice * items.length)]);

const kill = (...members: Member[]): Strike => ({
  members,
  inflict: () => Promise.all(members.map((member) => member.kill())),
  heal: () => Promise.all(members.map((member) => member.start())),
});

const freeze = (member: Member): Strike => ({
  members: [member],
  inflict: () => member.freeze(),
  heal: () => member.thaw(),
});

/** A start is slow on a busy machine, and with every replica starting the clients would get nothing done. */
function killService({ services }: Lab, choice: number): Strike {
  const victim = oneOf(services, choice);
  return { ...kill(victim), peers: services.filter((other) => other.services[0] === victim.services[0]) };
}

const ofWorker =
  (strike: (worker: WorkerMember) => Strike): Fault['aim'] =>
  (lab, choice) =>
    strike(oneOf(lab.workers, choice));

const cutOff = (from: 'control' | 'everything'): Fault['aim'] =>
  ofWorker((worker) => ({
    members: [worker],
    inflict: () => worker.cutOff(from),
    heal: () => worker.reconnect(),
  }));

/** Each kind of fault, and how often it comes in one deck. */
export const faults = {
  'kill service': { count: 3, aim: killService },
  'freeze service': { count: 3, aim: (lab, choice) => freeze(oneOf(lab.services, choice)) },
  'kill worker': { count: 2, aim: ofWorker(kill) },
  'kill worker and sandboxes': {
    count: 2,
    aim: ofWorker((worker) => ({ ...kill(worker), inflict: () => worker.killWithSandboxes() })),
  },
  'stop worker': { count: 1, aim: ofWorker((worker) => ({ ...kill(worker), inflict: () => worker.stop() })) },
  'freeze worker': { count: 3, aim: ofWorker(freeze) },
  'cut worker off': { count: 2, aim: cutOff('everything') },
  'cut worker off but for routers': { count: 2, aim: cutOff('control') },
  'kill NATS leader': { count: 1, aim: async (lab) => kill(await lab.natsLeader()) },
  'freeze NATS leader': { count: 1, aim: async (lab) => freeze(await lab.natsLeader()) },
  'kill Postgres': { count: 1, aim: (lab) => kill(lab.postgres) },
  'freeze Postgres': { count: 1, aim: (lab) => freeze(lab.postgres) },
  'kill Redis': { count: 1, aim: (lab) => kill(lab.redis) },
  'freeze Redis': { count: 1, aim: (lab) => freeze(lab.redis) },
  'kill store': { count: 1, aim: (lab) => kill(lab.store) },
  'freeze store': { count: 1, aim: (lab) => freeze(lab.store) },
} satisfies Record<string, Fault>;

export type FaultKind = keyof typeof faults;
