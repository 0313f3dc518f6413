import { Package, Plus } from 'lucide-react';
import type { ReactNode } from 'react';
import type { ActorTemplate } from '#protocol/public';
import { templatePath } from '../../addresses.js';
import { useTemplates } from '../../api/catalog.js';
import { type Column, DialogButton, Empty, Page } from '../../components/index.js';
import { formatRef, refOf } from '../../format.js';
import { CreateActor } from '../actors/create-actor.js';
import { ResourceList } from '../shared/resource-list.js';
import { GoldenBadge, limitsOf } from './summary.js';

const columns: Column<ActorTemplate>[] = [
  { title: 'Golden snapshot', cell: (template) => <GoldenBadge template={template} /> },
  { title: 'Containers', cell: ({ containers }) => containers.map(({ name }) => name).join(', ') },
  { title: 'Limits', cell: (template) => limitsOf(template) || <span className="muted">None</span> },
];

export function TemplatesPage(): ReactNode {
  return (
    <Page
      title="Templates"
      description="The recipes for actors. Each is booted once, and its actors start from that snapshot."
    >
      <ResourceList
        noun="template"
        query={useTemplates()}
        pathOf={templatePath}
        columns={columns}
        actions={({ metadata }) => (
          <DialogButton
            variant="quiet"
            icon={Plus}
            aria-label={`Create actor from ${formatRef(metadata)}`}
            dialog={(close) => <CreateActor template={refOf(metadata)} onClose={close} />}
          >
            Create actor
          </DialogButton>
        )}
        empty={
          <Empty icon={Package} title="No templates yet">
            <code>torpor deploy</code> makes one from a folder of yours.
          </Empty>
        }
      />
    </Page>
  );
}
