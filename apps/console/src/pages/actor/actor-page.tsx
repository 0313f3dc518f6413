import { Undo2 } from 'lucide-react';
import { lazy, type ReactNode, Suspense, useState } from 'react';
import { Link, useLocation } from 'wouter';
import { ActorState, type DescribeActorResponse } from '#protocol/public';
import { actorPath, actorsPath, stackPath, templatePath, useAddress } from '../../addresses.js';
import { api } from '../../api/client.js';
import { useLiveQuery } from '../../api/queries.js';
import {
  Ago,
  Card,
  DialogButton,
  Facts,
  Labels,
  Loading,
  Notice,
  Page,
  StateBadge,
} from '../../components/index.js';
import { formatRef, type Ref, refOf } from '../../format.js';
import { plainText } from '../../plain-text.js';
import { ActorActions } from '../actors/actor-actions.js';
import { LogView } from '../logs/log-view.js';
import { LoadedPage } from '../shared/loaded-page.js';
import { ResourceTabs } from '../shared/resource-tabs.js';
import { RevertDialog } from './point-dialogs.js';
import { RequestForm } from './request-form.js';
import { Timeline } from './timeline.js';

const TerminalView = lazy(async () => ({
  default: (await import('../terminal/terminal-view.js')).TerminalView,
}));

type Described = { description: DescribeActorResponse; labels: Record<string, string> };

const parent = { title: 'Actors', href: '/actors' };
const tabs = { '': 'Timeline', logs: 'Logs', terminal: 'Terminal', request: 'Request' };

export function ActorPage(): ReactNode {
  const { ref: actor, tab } = useAddress();
  const [, navigate] = useLocation();
  const query = useLiveQuery<Described>({
    queryKey: ['actor', actor],
    async queryFn({ signal }) {
      const [description, labeled] = await Promise.all([
        api.operator.describeActor({ actor }, { signal }),
        api.fleets.getLabeledActor({ actor }, { signal }),
      ]);
      return { description, labels: labeled.actor?.labels ?? {} };
    },
    follows: { kinds: ['actor'], ...actor },
    restMs: 250,
    // Its explanation counts down, and no event tells of that.
    pollMs: 5000,
  });
  return (
    <LoadedPage title={formatRef(actor)} parent={parent} query={query}>
      {({ description, labels }) => {
        const { actor: found, explanation } = description;
        const hasCrashed = found?.status?.state === ActorState.CRASHED;
        return (
          <Page
            title={formatRef(actor)}
            parent={parent}
            badge={<StateBadge state={found?.status?.state} />}
            description={!hasCrashed && explanation}
            actions={
              <>
                {hasCrashed && (
                  <DialogButton
                    variant="primary"
                    icon={Undo2}
                    dialog={(close) => <RevertDialog actor={actor} onClose={close} />}
                  >
                    Revert
                  </DialogButton>
                )}
                {found && <ActorActions actor={found} onDeleted={() => navigate(parent.href)} />}
              </>
            }
          >
            {hasCrashed && <Notice>{plainText(found.status?.crash?.message || explanation)}</Notice>}
            <ActorFacts description={description} labels={labels} />
            <ResourceTabs label="Actor" base={actorPath(actor)} titles={tabs} />
            <TabContent key={found?.metadata?.uid} actor={actor} tab={tab} />
          </Page>
        );
      }}
    </LoadedPage>
  );
}

/** A shell, and a request that is being written, outlast a look at another tab. */
function TabContent({ actor, tab }: { actor: Ref; tab: string }): ReactNode {
  const [hasTerminal, setHasTerminal] = useState(false);
  if (tab === 'terminal' && !hasTerminal) setHasTerminal(true);
  return (
    <>
      {tab === '' && <Timeline actor={actor} />}
      {tab === 'logs' && <LogView kind="actor" source={actor} />}
      <div hidden={tab !== 'terminal'}>
        <Suspense fallback={<Loading />}>{hasTerminal && <TerminalView actor={actor} />}</Suspense>
      </div>
      <div hidden={tab !== 'request'} className="stack">
        <RequestForm actor={actor} />
      </div>
    </>
  );
}

function ActorFacts({ description, labels }: Described): ReactNode {
  const { actor, snapshotTime, hold, atespaceHold } = description;
  const { atespace } = refOf(actor?.metadata);
  const worker = actor?.status?.workerAssignment?.worker?.name;
  const stack = labels['torpor/stack'];
  const held = hold ?? atespaceHold;
  return (
    <Card>
      <Facts
        facts={{
          Template: <Link href={templatePath(actor?.actorTemplate)}>{formatRef(actor?.actorTemplate)}</Link>,
          Worker: worker ? <Link href={actorsPath({ worker })}>{worker}</Link> : 'None',
          'Last snapshot': snapshotTime ? <Ago time={snapshotTime} /> : 'None',
          Created: <Ago time={actor?.metadata?.createTime} />,
          'From the tag': formatRef(actor?.sourceTag),
          Stack: stack && <Link href={stackPath({ atespace, name: stack })}>{stack}</Link>,
          Held: held && (held.reason || 'Without a reason'),
          Labels: Object.keys(labels).length > 0 && <Labels labels={labels} />,
        }}
      />
    </Card>
  );
}
