import type { ReactNode } from 'react';
import { useWorkers } from '../../api/catalog.js';
import { api } from '../../api/client.js';
import { useLiveQuery } from '../../api/queries.js';
import { Badge, Card, Loaded, Page, useNow } from '../../components/index.js';
import { windowMs } from './activity.js';
import { LatencyChart, MemoryChart } from './charts.js';
import { Figures } from './figures.js';
import { Happenings } from './happenings.js';
import { useActivity } from './use-activity.js';
import { useSeating } from './use-seating.js';
import { useWorkerHealths } from './use-worker-healths.js';
import { slotsOf, Workers } from './workers.js';
import './fleet.css';

const legend = (
  <>
    <Badge tone="busy">Waking</Badge>
    <Badge tone="good">Running</Badge>
    <Badge tone="asleep">Falling asleep</Badge>
  </>
);

export function FleetPage(): ReactNode {
  const now = useNow();
  const workers = useWorkers();
  const healths = useWorkerHealths();
  const seating = useSeating();
  const activity = useActivity();
  const census = useLiveQuery({
    queryKey: ['census'],
    queryFn: ({ signal }) => api.fleets.searchActors({ pageSize: 1, count: true }, { signal }),
    follows: { kinds: ['actor'] },
    restMs: 2000,
    gcTime: 0,
  });
  const wakes = activity.data?.wakes.filter(({ time }) => time >= now - windowMs);
  const slots = workers.data?.reduce((sum, worker) => sum + slotsOf(worker), 0);
  return (
    <Page title="Fleet" description="Many actors take turns on a few workers' slots.">
      <Figures count={census.data?.count} awake={seating.data?.size} slots={slots} wakes={wakes} />
      <div className="fleet-charts">
        <Card title="Wake latency" actions={<span className="muted">Each dot is one wake</span>}>
          <Loaded query={activity}>{() => <LatencyChart wakes={wakes ?? []} />}</Loaded>
        </Card>
        <Card
          title="Memory saved over time"
          actions={<span className="muted">Since this page was opened</span>}
        >
          <Loaded query={census}>
            {({ count }) => <MemoryChart bytes={Number(count?.savedMemoryBytes)} />}
          </Loaded>
        </Card>
      </div>
      <div className="fleet-now">
        <Card title="Workers" actions={workers.data && legend} flush>
          <Loaded query={workers}>
            {(all) => (
              <Loaded query={seating}>
                {(seats) => <Workers workers={all} seating={seats} healths={healths} />}
              </Loaded>
            )}
          </Loaded>
        </Card>
        <Card title="Activity" flush>
          <Loaded query={activity}>{({ happenings }) => <Happenings happenings={happenings} />}</Loaded>
        </Card>
      </div>
    </Page>
  );
}
