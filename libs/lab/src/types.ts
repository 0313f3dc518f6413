import type { ObjectStore } from '#object-store';

export type NatsTls = { certFile: string; keyFile: string; caFile: string };

export type LabOptions = {
  /** Of each service. The default is 2. */
  replicas?: number;
  /** Gives each replica of each service a process. By default one process holds a replica of every service. */
  split?: boolean;
  /** The default is 2. */
  workers?: number;
  /** Of each worker. The default is 8. */
  slots?: number;
  /** Further variables for the services, such as TORPOR_LEASE_SECONDS. */
  serviceEnv?: NodeJS.ProcessEnv;
  /** Further variables for the workers, such as NODE_OPTIONS. */
  workerEnv?: NodeJS.ProcessEnv;
  /** With these PEM files, NATS has TLS to its clients and between its nodes. Its certificate must name `natsHosts`. */
  natsTls?: NatsTls;
  /** Where the members' logs are to outlive the lab. */
  logDirectory?: string;
};

export type MemberKind = 'nats' | 'postgres' | 'redis' | 'store' | 'service' | 'worker';

/** One process of the cluster. Each verb does nothing if the member is already as the verb would leave it. */
export interface Member {
  /** nats-0, postgres, redis, store, worker-0, and services-0 or, when split, router-0 and the like. */
  readonly name: string;
  readonly kind: MemberKind;
  /** `down` also after it has ended by itself: nothing starts it again but `start`. */
  readonly state: 'running' | 'frozen' | 'down';
  /** Holds the output of all its runs. */
  readonly logFile: string;
  /** Ends when it serves. A service or worker first waits for the servers that it needs. */
  start(): Promise<void>;
  /** With SIGKILL. A worker's sandboxes live on. */
  kill(): Promise<void>;
  /** Asks it to stop, as an operator would, and waits for its end. */
  stop(): Promise<void>;
  /** With SIGSTOP, so its connections stay open. A worker's sandboxes run on. */
  freeze(): Promise<void>;
  thaw(): Promise<void>;
}

export interface ServiceMember extends Member {
  /** The services that it holds a replica of. */
  readonly services: string[];
}

/** `control` is NATS and the store, so routers still reach the worker. */
export type Cut = 'control' | 'everything';

/** A worker on a machine of its own: it has its own network and process namespaces. */
export interface WorkerMember extends Member {
  readonly directory: string;
  /** The directories below which its sandboxes' cgroups are made. Empty where the lab can have none. */
  readonly cgroups: string[];
  readonly cutFrom: Cut | undefined;
  /** Kills every process of its machine. Its directory stays. */
  killWithSandboxes(): Promise<void>;
  /** Drops packets both ways, without a word to either side. It holds across a kill and a start. */
  cutOff(from: Cut): Promise<void>;
  reconnect(): Promise<void>;
}

/** A cluster on this machine. Its addresses are on the caller's loopback; a member that is down resets connections. */
export interface Lab {
  /** Holds all the lab's files, and is removed with it. */
  readonly directory: string;
  readonly token: string;
  /** `grpc` is HOST:PORT, and `http` a URL. */
  readonly gateways: { member: ServiceMember; grpc: string; http: string }[];
  readonly routers: { member: ServiceMember; url: string }[];
  /** With their passwords. `nats` has the three servers, with commas between. */
  readonly urls: { nats: string; postgres: string; redis: string; store: string };
  readonly bucket: ObjectStore;

  readonly members: Member[];
  readonly nats: Member[];
  readonly postgres: Member;
  readonly redis: Member;
  readonly store: Member;
  readonly services: ServiceMember[];
  readonly workers: WorkerMember[];

  /** The running server that leads the event stream. Waits for an election, and fails if none ends in a minute. */
  natsLeader(): Promise<Member>;
  /** Reconnects, thaws and starts whatever needs it. */
  heal(): Promise<void>;
  /** Kills everything and removes all traces. The same happens when the calling process ends, in whatever way. */
  stop(): Promise<void>;
}
