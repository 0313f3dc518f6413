import type { Duplex, Readable } from 'node:stream';

/** `cpuMillis` is in thousandths of a core. */
export type Limits = { memoryBytes?: number; cpuMillis?: number };

/** A host directory shown inside a container. Only `source` may differ at a restore. */
export type Mount = {
  source: string;
  destination: string;
  readonly: boolean;
  /** Only this sandbox uses it, so a restore may put another directory with the same content in its place. */
  exclusive?: boolean;
  /** No other restore is likely to have this source, so none is prepared for. */
  singular?: boolean;
};

export type ContainerSpec = {
  name: string;
  /** An unpacked image, shared among sandboxes. The container's writes to it stay in the sandbox. */
  rootfs: string;
  args: string[];
  /** `NAME=value` pairs. */
  env: string[];
  cwd: string;
  user: { uid: number; gid: number };
  /** Full names, such as `CAP_NET_BIND_SERVICE`. */
  capabilities: string[];
  mounts: Mount[];
  limits: Limits;
};

/** Containers that share one kernel and one loopback interface, and have no other network. */
export type SandboxSpec = { hostname: string; containers: ContainerSpec[]; limits: Limits };

/** Paths of the programs that run a sandbox. A restore needs the very ones that made the checkpoint. */
export type Runtime = { runsc: string; relay: string };

/** Why a sandbox stopped without being told to. */
export type Ending = {
  cause: 'exited' | 'out-of-memory' | 'sandbox-died' | 'runtime-hung';
  /** For lack of memory, the limit that was passed; for a hang, the call. */
  detail?: string;
  container?: string;
  /** 128 plus the signal's number for a program that a signal ended. */
  exitCode?: number;
  /** The bounded tail of what the programs printed. */
  lastOutput: string;
};

/** Something that a container's own program has printed. */
export type Output = { container: string; stream: 'stdout' | 'stderr'; bytes: Buffer };

/** What a sandbox takes on the host that no walk of its mounts can find. */
export type HeldSpace = {
  /** Memory and writes to the root file system, which is about what a checkpoint would write. */
  memoryBytes: number;
  /** On the disk, such as in files that are deleted and still open. */
  bytes: number;
  files: number;
};

export type TerminalSize = { rows: number; columns: number };

/** What is left out is as for the container's own program. */
export type Command = Pick<ContainerSpec, 'args'> &
  Partial<Pick<ContainerSpec, 'env' | 'cwd' | 'user'>> & { terminal?: TerminalSize };

export interface SandboxProcess {
  /** Standard input and output. Destroy it when done: that lets go of the process, without ending it. */
  readonly stdio: Duplex;
  /** Absent with a terminal. */
  readonly stderr?: Readable;
  /** The exit code. Rejects if `stdio` is closed first. */
  readonly exited: Promise<number>;
  signal(name: NodeJS.Signals, target?: 'process' | 'group'): void;
  resize(size: TerminalSize): void;
}

/** What a container's relay offers beside its programs. `#relay-services` speaks with each. */
export type Service = 'commands' | 'files';

/** An IPv4 address inside the sandbox, and a port. */
export type Endpoint = { address: string; port: number };

export type ConnectionHandler = (connection: Duplex, dialed: Endpoint) => void;

export type DatagramHandler = (datagram: Buffer, reply: (answer: Buffer) => void) => void;

/** The host's ears on the sandbox's loopback interface. */
export interface Loopback {
  /**
   * Hands over the connections that programs make to an endpoint. The listener survives a checkpoint:
   * after a restore, connections wait in it until this is called again.
   */
  listen(endpoint: Endpoint, handle: ConnectionHandler): Promise<void>;

  /** Like `listen`, for UDP. */
  listenForDatagrams(endpoint: Endpoint, handle: DatagramHandler): Promise<void>;

  /** Frees a TCP endpoint. The connections that it has handed over go on. */
  stopListening(endpoint: Endpoint): void;

  /** The TCP endpoints that have a listener, be it one from before a restore or an adoption. */
  listeningAt(): Promise<Endpoint[]>;
}

/** Opens the listeners that must be there before any program starts. */
export type Preparation = (loopback: Loopback) => Promise<void>;

/** The connections that a checkpoint leaves open. They go on if the sandbox is thawed. */
export type Spared = {
  /** A restore has these too, with what was unread. Nobody may read or write them until the checkpoint has ended. */
  saved?: ReadonlyMap<string, Duplex>;
  /** A restore resets these. */
  unsaved?: Duplex[];
};

export interface Sandbox extends Loopback {
  /** Names it to `adopt`. */
  readonly id: string;

  /** Resolves when a program exits or the sandbox dies. Stays pending after `destroy`. */
  readonly ended: Promise<Ending>;

  /**
   * Dials a loopback port inside the sandbox. The stream is flow-controlled and can be half-closed.
   * Rejects with the reason PORT_CLOSED when nothing listens there.
   */
  connect(port: number): Promise<Duplex>;

  /** Gives, once, the connections that were saved in the checkpoint that it was restored from. Use or destroy each. */
  takeSavedConnections(): Map<string, Duplex>;

  /** Starts a command in a container. Rejects with the reason PROGRAM_NOT_STARTED when it cannot. */
  spawn(container: string, command: Command): Promise<SandboxProcess>;

  /** Rejects with the reason RELAY_UNSUPPORTED if the sandbox stems from before there were services. */
  openService(container: string, service: Service): Promise<Duplex>;

  /** Hands over what the programs print, from this boot, restore or adoption on. It cannot hold them up. */
  onOutput(listener: (output: Output) => void): void;

  /** Stops all execution. Safe to repeat. */
  freeze(): Promise<void>;

  /** Safe to repeat. */
  thaw(): Promise<void>;

  /**
   * Closes every other stream, freezes the sandbox, and writes its memory and root file changes to an empty
   * directory. Whether it succeeds or fails, the sandbox is left frozen: thaw it or destroy it.
   */
  checkpoint(directory: string, spared?: Spared): Promise<void>;

  /** CPU time that its programs have used since this boot or restore. */
  cpuMillis(): Promise<number>;

  heldSpace(): Promise<HeldSpace>;

  /** Resolves once no process, cgroup or file of the sandbox is left. Safe to repeat. */
  destroy(): Promise<void>;
}

export interface SandboxDriver {
  /** Why limits cannot be enforced on this machine, or undefined when they can. */
  readonly limitsWarning: string | undefined;

  /** Resolves once every container's program has started. Leaves nothing behind when it fails. */
  boot(spec: SandboxSpec, runtime: Runtime, prepare?: Preparation): Promise<Sandbox>;

  /**
   * Like `boot`, from a checkpoint, which it only reads. If it rejects with the reason SPARE_FAILED, the
   * checkpoint may well be sound: fill the exclusive mounts anew, and call it again.
   */
  restore(spec: SandboxSpec, runtime: Runtime, checkpoint: string): Promise<Sandbox>;

  /**
   * Takes over a sandbox from an earlier process with the same state directory, which must have ended.
   * Its programs and listeners go on, and every other stream is reset. Does not wait for the sandbox:
   * one that has died or hangs says so through `ended`. Rejects if there is no record of it.
   */
  adopt(id: string): Promise<{ sandbox: Sandbox; frozen: boolean }>;

  /** Destroys whatever an earlier process with the same state directory left, but for what was adopted. */
  destroyLeftovers(): Promise<void>;

  /** Removes what it has made ahead of time, and makes no more. Its sandboxes go on. */
  close(): Promise<void>;
}
