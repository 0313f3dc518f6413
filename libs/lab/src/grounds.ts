import { chmodSync, mkdirSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { findCgroupHome } from '#sandbox';
import { type PortReservation, reserveFreePort } from '#servers';
import { type Destination, Door } from './door.js';
import { asRoot, holdOpen, Namespaces, ownProcesses } from './namespaces.js';

/** The address of the servers and services, as workers see it. It exists only inside a lab. */
export const hubAddress = '10.77.0.1';
export const bridge = 'hub';

/** Runs its arguments, and then clears up. Being a process of its own, it does so however the caller ended. */
const janitor = `
directory=$1 memory=$2 cpu=$3; shift 3
"$@"
for home in "$memory" "$cpu"; do
  [ -n "$home" ] || continue
  for attempt in $(seq 50); do
    find "$home/\${directory##*/}"-* -depth -type d -delete
    ls -d "$home/\${directory##*/}"-* || break
    sleep 0.1
  done >/dev/null 2>&1
done
chmod -R u+rwX "$directory"; rm -rf "$directory"`;

const joinCgroups =
  'while [ "$1" != -- ]; do echo 0 > "$1/cgroup.procs" || exit; shift; done; shift; exec "$@"';

type CgroupHome = Awaited<ReturnType<typeof findCgroupHome>>['home'];

/** What a lab stands on: a directory, namespaces with a bridge in them, cgroups and ports. */
export class Grounds {
  private readonly reservations: PortReservation[] = [];
  private door?: Door;

  private constructor(
    readonly directory: string,
    /** Every process of the lab is in its process namespace, or in one below it. */
    readonly hub: Namespaces,
    private readonly cgroupHome: CgroupHome,
  ) {}

  static async open(): Promise<Grounds> {
    const { home } = await findCgroupHome();
    const directory = mkdtempSync(join(tmpdir(), 'torpor-lab-'));
    // PostgreSQL runs as another user.
    chmodSync(directory, 0o711);
    const hub = await Namespaces.open([
      'sh',
      '-c',
      janitor,
      'sh',
      directory,
      home?.memory ?? '',
      home?.cpu ?? '',
      ...['unshare', ...asRoot, '--net', ...ownProcesses, ...holdOpen],
    ]);
    return new Grounds(directory, hub, home);
  }

  get hasCgroups(): boolean {
    return this.cgroupHome !== undefined;
  }

  async buildNetwork(): Promise<void> {
    await this.hub.configure('ip', 'link', 'set', 'lo', 'up');
    await this.hub.configure(
      'ip',
      'link',
      'add',
      'name',
      bridge,
      'address',
      '02:00:00:00:00:01',
      'up',
      'type',
      'bridge',
    );
    await this.hub.configure('ip', 'address', 'add', `${hubAddress}/24`, 'dev', bridge);
    this.door = new Door(this.hub);
  }

  /** A port on the caller's loopback that leads into the lab, by default to the same port of the hub. */
  async publicPort(to?: Destination): Promise<number> {
    const port = await this.privatePort();
    await this.door?.forward(port, to);
    return port;
  }

  async privatePort(): Promise<number> {
    const reservation = await reserveFreePort();
    this.reservations.push(reservation);
    return reservation.port;
  }

  /** Makes cgroups for one worker, and gives the start of a command line that runs a program in them. */
  makeCgroups(worker: string): { cgroups: string[]; wrapper: string[] } {
    if (!this.cgroupHome) return { cgroups: [], wrapper: [] };
    const { version, memory, cpu } = this.cgroupHome;
    const cgroups = [...new Set([memory, cpu])].map((home) =>
      join(home, `${basename(this.directory)}-${worker}`),
    );
    const leaves = cgroups.map((cgroup) => (version === 2 ? join(cgroup, 'supervisor') : cgroup));
    for (const leaf of leaves) mkdirSync(leaf, { recursive: true });
    return { cgroups, wrapper: ['sh', '-c', joinCgroups, 'sh', ...leaves, '--'] };
  }

  async close(): Promise<void> {
    await this.hub.close();
    for (const reservation of this.reservations.splice(0)) reservation.release();
  }
}
