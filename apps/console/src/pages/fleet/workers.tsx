import { Server } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { ActorState, ComponentHealth, type Worker, WorkerState } from '#protocol/public';
import { actorPath, actorsPath } from '../../addresses.js';
import { Badge, Empty, stateName, type Tone, toneOf } from '../../components/index.js';
import { formatCount, formatRef, goldenAtespace, plural } from '../../format.js';
import type { Seat, Seating } from './seating.js';
import type { WorkerHealths } from './use-worker-healths.js';

const mostWorkers = 60;
const mostNamedSlots = 16;
const mostDrawnSlots = 160;

const ailments: Partial<Record<ComponentHealth, [Tone, string]>> = {
  [ComponentHealth.DEGRADED]: ['busy', 'Not ready'],
  [ComponentHealth.DOWN]: ['bad', 'Down'],
  [ComponentHealth.ABSENT]: ['plain', 'Stopped'],
};

export const slotsOf = (worker: Worker): number => worker.status?.capacity?.actors ?? 0;

function Slot({ seat, isNamed }: { seat?: Seat; isNamed: boolean }): ReactNode {
  if (!seat) return <span className="slot free" />;
  const { actor, state = ActorState.UNSPECIFIED } = seat;
  const description = `${formatRef(actor)}: ${stateName(state)}`;
  const tone = state === ActorState.SUSPENDING || state === ActorState.PAUSING ? 'asleep' : toneOf(state);
  return (
    <Link
      className={`slot tone-${tone}`}
      href={actorPath(actor)}
      title={description}
      aria-label={description}
      // The worker's name leads to them all, without hundreds of stops on the way.
      tabIndex={isNamed ? undefined : -1}
    >
      {isNamed && <span>{actor.atespace === goldenAtespace ? 'golden build' : actor.name}</span>}
    </Link>
  );
}

function Slots({ capacity, seats }: { capacity: number; seats: Seat[] }): ReactNode {
  const length = Math.max(capacity, ...seats.map(({ slot }) => slot + 1));
  if (length > mostDrawnSlots) return <meter aria-label="Slots in use" value={seats.length} max={capacity} />;
  const bySlot = new Map(seats.map((seat) => [seat.slot, seat]));
  const isNamed = length <= mostNamedSlots;
  return (
    <div className={isNamed ? 'slots named' : 'slots'}>
      {[...Array(length).keys()].map((slot) => (
        <Slot key={slot} seat={bySlot.get(slot)} isNamed={isNamed} />
      ))}
    </div>
  );
}

type Props = { workers: Worker[]; seating: Seating; healths: WorkerHealths };

export function Workers({ workers, seating, healths }: Props): ReactNode {
  if (workers.length === 0)
    return (
      <Empty icon={Server} title="No workers">
        No actor can wake until one joins. Start one with <code>torpor worker</code>.
      </Empty>
    );
  const allSeats = [...seating.values()];
  return (
    <ul className="workers">
      {workers.slice(0, mostWorkers).map((worker) => {
        const name = formatRef(worker.metadata);
        const seats = allSeats.filter((seat) => seat.worker === name);
        const [tone, ailment] = ailments[healths.get(name) ?? ComponentHealth.UNKNOWN] ?? [];
        return (
          <li key={name} aria-label={name}>
            <div className="row">
              <Link href={actorsPath({ worker: name })}>{name}</Link>
              <span className="muted">{worker.workerPool}</span>
              {ailment && <Badge tone={tone}>{ailment}</Badge>}
              {worker.status?.state === WorkerState.DRAINING && <Badge tone="busy">Draining</Badge>}
              <span className="muted taken">
                {formatCount(seats.length)} of {plural(slotsOf(worker), 'slot')}
              </span>
            </div>
            <Slots capacity={slotsOf(worker)} seats={seats} />
          </li>
        );
      })}
      {workers.length > mostWorkers && (
        <li className="muted">
          And {formatCount(workers.length - mostWorkers)} more, which <code>torpor top</code> lists.
        </li>
      )}
    </ul>
  );
}
