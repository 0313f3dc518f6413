import { hasCode } from '#errors';
import {
  ActorState,
  type LabeledActor,
  listAll,
  type SearchActorsResponse,
  type TorporClient,
  type Worker,
} from '#sdk';

export type Reading = {
  time: Date;
  /** Undefined if the caller may not list them. */
  workers?: Worker[];
  /** By the state's short name. */
  counts: Record<string, number>;
  /** The first few: crashed, then awake, then asleep. */
  actors: LabeledActor[];
};

export type Scope = { atespace?: string; selector?: string };

const { CRASHED, RESUMING, RUNNING, SUSPENDING, PAUSING, REVERTING, DELETING, PAUSED, SUSPENDED } =
  ActorState;
const groups = [
  [CRASHED],
  [RESUMING, RUNNING, SUSPENDING, PAUSING, REVERTING, DELETING],
  [PAUSED, SUSPENDED],
];

async function readWorkers({ control }: TorporClient, signal?: AbortSignal): Promise<Worker[] | undefined> {
  const workers: Worker[] = [];
  try {
    for await (const worker of listAll(control.listWorkers, {}, { signal })) workers.push(worker);
    return workers;
  } catch (error) {
    if (hasCode(error, 'PERMISSION_DENIED')) return undefined;
    throw error;
  }
}

/** Each refusal is audited, so a caller that may not list workers is not made to ask again. */
export function reader({
  atespace,
  selector,
}: Scope): (client: TorporClient, limit: number, signal?: AbortSignal) => Promise<Reading> {
  let seesWorkers = true;
  return async (client, limit, signal) => {
    const search = (states: ActorState[]): Promise<SearchActorsResponse> =>
      client.fleets.searchActors(
        { atespace, filter: { labelSelector: selector, states }, pageSize: limit },
        { signal },
      );
    const [workers, { count }, ...pages] = await Promise.all([
      seesWorkers ? readWorkers(client, signal) : undefined,
      // One count of all, since an actor that moves between two searches would be in both or in neither.
      client.fleets.searchActors(
        { atespace, filter: { labelSelector: selector }, pageSize: 1, count: true },
        { signal },
      ),
      ...groups.map(search),
    ]);
    seesWorkers = workers !== undefined;
    const byUid = new Map(pages.flatMap(({ actors }) => actors).map((actor) => [actor.metadata?.uid, actor]));
    return {
      time: new Date(),
      workers,
      counts: count?.byState ?? {},
      actors: [...byUid.values()].slice(0, limit),
    };
  };
}
