import { toJsonString } from '@bufbuild/protobuf';
import { Code } from '@connectrpc/connect';
import { Plus, SlidersHorizontal, Trash2 } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link, useLocation } from 'wouter';
import {
  type ActorTemplate,
  ActorTemplateSchema,
  type Container,
  SnapshotContentScope,
  TemplateSettingsSchema,
} from '#protocol/public';
import { actorsPath, templatePath, useAddress } from '../../addresses.js';
import { api } from '../../api/client.js';
import { hasCode } from '../../api/failures.js';
import { useLiveQuery } from '../../api/queries.js';
import {
  Ago,
  Card,
  type Column,
  DialogButton,
  Empty,
  Facts,
  FormDialog,
  Loaded,
  Notice,
  Page,
  Table,
} from '../../components/index.js';
import { formatRef, plural, type Ref, refOf } from '../../format.js';
import { plainText } from '../../plain-text.js';
import { CreateActor } from '../actors/create-actor.js';
import { LogView } from '../logs/log-view.js';
import { LoadedPage } from '../shared/loaded-page.js';
import { ResourceTabs } from '../shared/resource-tabs.js';
import { GoldenBadge, limitsOf } from './summary.js';

const parent = { title: 'Templates', href: '/templates' };
const tabs = { '': 'Overview', logs: 'Build log', definition: 'Definition' };

export function TemplatePage(): ReactNode {
  const { ref, tab } = useAddress();
  const query = useLiveQuery({
    queryKey: ['template', ref],
    queryFn: ({ signal }) => api.control.getActorTemplate({ actorTemplate: ref }, { signal }),
    follows: { kinds: ['template'], ...ref },
  });
  return (
    <LoadedPage title={formatRef(ref)} parent={parent} query={query}>
      {(template) => {
        const failure = template.status?.goldenSnapshotStatus?.errorMessage;
        return (
          <Page
            title={formatRef(ref)}
            parent={parent}
            badge={<GoldenBadge template={template} />}
            actions={<Actions template={template} />}
          >
            {failure && <Notice>Its golden snapshot could not be built: {plainText(failure)}</Notice>}
            <TemplateFacts template={template} />
            <ResourceTabs label="Template" base={templatePath(ref)} titles={tabs} />
            {tab === '' && (
              <>
                <Card title="Containers" flush>
                  <Table
                    label="Containers"
                    columns={containerColumns}
                    rows={template.containers}
                    keyOf={({ name }) => name}
                    empty={null}
                  />
                </Card>
                <Settings template={ref} />
              </>
            )}
            {tab === 'logs' && <LogView key={template.metadata?.uid} kind="actorTemplate" source={ref} />}
            {tab === 'definition' && (
              <Card>
                <pre>{toJsonString(ActorTemplateSchema, template, { prettySpaces: 2 })}</pre>
              </Card>
            )}
          </Page>
        );
      }}
    </LoadedPage>
  );
}

function Actions({ template: { metadata } }: { template: ActorTemplate }): ReactNode {
  const [, navigate] = useLocation();
  async function remove(): Promise<string> {
    await api.control.deleteActorTemplate({
      actorTemplate: refOf(metadata),
      options: { uid: metadata?.uid },
    });
    navigate(parent.href);
    return `Deleted the template ${formatRef(metadata)}`;
  }
  return (
    <>
      <DialogButton
        icon={Trash2}
        dialog={(close) => (
          <FormDialog
            title={`Delete ${formatRef(metadata)}?`}
            verb="Delete"
            danger
            onSubmit={remove}
            onClose={close}
          >
            <p>No new actor can be made from it. Those that exist go on as they are.</p>
          </FormDialog>
        )}
      >
        Delete
      </DialogButton>
      <DialogButton
        variant="primary"
        icon={Plus}
        dialog={(close) => <CreateActor template={refOf(metadata)} onClose={close} />}
      >
        Create actor
      </DialogButton>
    </>
  );
}

function TemplateFacts({ template }: { template: ActorTemplate }): ReactNode {
  const ref = refOf(template.metadata);
  const { data: count } = useLiveQuery({
    queryKey: ['template-actors', ref],
    queryFn: async ({ signal }) =>
      (await api.fleets.searchActors({ filter: { template: ref }, pageSize: 1, count: true }, { signal }))
        .count?.total ?? 0,
    follows: { kinds: ['actor'] },
    restMs: 5000,
  });
  const keepsOnlyData = template.snapshotConfig?.onCommit === SnapshotContentScope.DATA;
  return (
    <Card>
      <Facts
        facts={{
          Actors: (
            <Link href={actorsPath({ template: formatRef(ref) })}>
              {count === undefined ? 'Show' : plural(count, 'actor')}
            </Link>
          ),
          Limits: limitsOf(template) || 'None',
          'A suspend keeps': keepsOnlyData ? 'Durable directories' : 'Memory and files',
          Created: <Ago time={template.metadata?.createTime} />,
        }}
      />
    </Card>
  );
}

const containerColumns: Column<Container>[] = [
  { title: 'Name', cell: ({ name }) => <span className="resource-name">{name}</span> },
  {
    title: 'Image',
    cell: ({ image }) => (
      <code className="one-line" title={image}>
        {image.replace(/(@sha256:.{12}).*/, '$1')}
      </code>
    ),
  },
  {
    title: 'Command',
    cell({ command, args }) {
      const line = [...command, ...args].join(' ');
      return line ? (
        <code className="one-line" title={line}>
          {line}
        </code>
      ) : (
        <span className="muted">The image's</span>
      );
    },
  },
  {
    title: 'Probe',
    cell: ({ wakeupProbe }) =>
      wakeupProbe?.httpGet && <code>{`:${wakeupProbe.httpGet.port}${wakeupProbe.httpGet.path}`}</code>,
  },
  {
    title: 'Mounts',
    cell: ({ volumeMounts }) => <code>{volumeMounts.map(({ mountPath }) => mountPath).join(' ')}</code>,
  },
];

async function settingsOf(actorTemplate: Ref, signal: AbortSignal): Promise<string> {
  try {
    const { settings } = await api.settings.getTemplateSettings({ actorTemplate }, { signal });
    return settings
      ? toJsonString(TemplateSettingsSchema, { ...settings, metadata: undefined }, { prettySpaces: 2 })
      : '';
  } catch (error) {
    if (hasCode(error, Code.NotFound)) return '';
    throw error;
  }
}

function Settings({ template }: { template: Ref }): ReactNode {
  const query = useLiveQuery({
    queryKey: ['template-settings', template],
    queryFn: ({ signal }) => settingsOf(template, signal),
    follows: { kinds: ['template'], ...template },
  });
  return (
    <Card title="Settings">
      <Loaded query={query}>
        {(text) =>
          text ? <pre>{text}</pre> : <Empty icon={SlidersHorizontal} title="It has the default settings" />
        }
      </Loaded>
    </Card>
  );
}
