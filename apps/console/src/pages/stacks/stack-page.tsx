import { ChevronsUpDown } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { type RoleStatus, type Stack, type StackRole } from '#protocol/public';
import { templatePath, useAddress } from '../../addresses.js';
import { api } from '../../api/client.js';
import { useLiveQuery } from '../../api/queries.js';
import {
  Ago,
  Card,
  type Column,
  DialogButton,
  Empty,
  Facts,
  Notice,
  Page,
  Table,
} from '../../components/index.js';
import { formatRef, refOf } from '../../format.js';
import { plainText } from '../../plain-text.js';
import { parseRef } from '../actors/typed-values.js';
import { LoadedPage } from '../shared/loaded-page.js';
import { Members } from './members.js';
import { ScaleDialog } from './plan-dialogs.js';
import { membersOf, PhaseBadge, Progress, phaseToneOf, Rollout } from './progress.js';
import { Revisions } from './revisions.js';
import { StackActions } from './stack-actions.js';

const parent = { title: 'Stacks', href: '/stacks' };

export function StackPage(): ReactNode {
  const { ref } = useAddress();
  const query = useLiveQuery({
    queryKey: ['stack', ref],
    queryFn: async ({ signal }) => (await api.stacks.getStack({ stack: ref }, { signal })).stack,
    follows: { kinds: ['stack'], ...ref },
    restMs: 250,
  });
  return (
    <LoadedPage title={formatRef(ref)} parent={parent} query={query}>
      {(stack) =>
        stack && (
          <Page
            title={formatRef(ref)}
            parent={parent}
            badge={<PhaseBadge stack={stack} />}
            actions={<StackActions stack={stack} />}
          >
            <Status stack={stack} />
            <Card title="Roles" flush>
              <Table
                label="Roles"
                columns={roleColumns(stack)}
                rows={stack.status?.roles ?? []}
                keyOf={({ name }) => name}
                empty={<Empty title="No roles yet" />}
              />
            </Card>
            <Members stack={ref} />
            <Revisions stack={ref} />
          </Page>
        )
      }
    </LoadedPage>
  );
}

function Status({ stack }: { stack: Stack }): ReactNode {
  const { status, metadata, blueprint, dependsOn } = stack;
  const isRollingOut = status?.rolledOutRevision && status.rolledOutRevision !== status.revision;
  return (
    <Card title="Rollout" actions={<span className="muted">Members that are up to date</span>}>
      <div className="stack">
        <Rollout stack={stack} />
        {status?.message && <Notice tone={phaseToneOf(stack)}>{plainText(status.message)}</Notice>}
        <Facts
          facts={{
            Revision: isRollingOut ? `${status.rolledOutRevision} → ${status.revision}` : status?.revision,
            Available: `${membersOf(stack, 'available')} of ${membersOf(stack, 'wanted')}`,
            'Acts for': status?.principal,
            Blueprint: blueprint,
            'Depends on': dependsOn.join(', '),
            Created: <Ago time={metadata?.createTime} />,
          }}
        />
      </div>
    </Card>
  );
}

function roleColumns(stack: Stack): Column<RoleStatus>[] {
  const ref = refOf(stack.metadata);
  const specOf = (role: string): StackRole | undefined => stack.roles.find(({ name }) => name === role);
  function templateOf({ name: role }: RoleStatus): ReactNode {
    const template = specOf(role)?.template;
    return template && <Link href={templatePath(parseRef(template, ref.atespace))}>{template}</Link>;
  }
  function scaling({ name: role }: RoleStatus): ReactNode {
    // A role in a group is scaled through that, and a blueprint's by its parameters.
    const target = stack.scalingGroups.find(({ roles }) => roles.includes(role)) ?? specOf(role);
    if (!target || stack.blueprint) return null;
    return (
      <DialogButton
        variant="quiet"
        icon={ChevronsUpDown}
        aria-label={`Scale ${target.name}`}
        dialog={(close) => (
          <ScaleDialog stack={ref} target={target.name} replicas={target.replicas ?? 1} onClose={close} />
        )}
      >
        Scale
      </DialogButton>
    );
  }
  return [
    { title: 'Role', cell: ({ name }) => <span className="resource-name">{name}</span> },
    { title: 'Template', cell: templateOf },
    {
      title: 'Up to date',
      cell: ({ name, updated, wanted }) => (
        <Progress
          label={`Members of ${name} up to date`}
          done={updated}
          total={wanted}
          tone={updated < wanted ? phaseToneOf(stack) : 'good'}
        />
      ),
    },
    { title: 'Available', kind: 'number', cell: ({ available }) => available },
    { title: 'Actions', kind: 'actions', cell: scaling },
  ];
}
