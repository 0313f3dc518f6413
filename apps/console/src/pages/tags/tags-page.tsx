import { Globe, Lock, Plus, Tag as TagIcon, Trash2 } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { type Tag, TagScope } from '#protocol/public';
import { actorPath } from '../../addresses.js';
import { useOwnAtespaceNames, useTemplates } from '../../api/catalog.js';
import { api } from '../../api/client.js';
import { listAll } from '../../api/lists.js';
import { useLiveQuery } from '../../api/queries.js';
import {
  Badge,
  type Column,
  DialogButton,
  Empty,
  Field,
  FormDialog,
  Page,
  useSearchValue,
} from '../../components/index.js';
import { formatRef, goldenAtespace, type Ref, refOf } from '../../format.js';
import { CreateActor } from '../actors/create-actor.js';
import { ResourceList } from '../shared/resource-list.js';

const isPublished = ({ scope }: Tag): boolean => scope === TagScope.PUBLISHED;

const columns: Column<Tag>[] = [
  {
    title: 'State',
    cell: ({ status }) =>
      status?.snapshot ? <Badge tone="good">Ready</Badge> : <Badge tone="busy">Pending</Badge>,
  },
  { title: 'Scope', cell: (tag) => (isPublished(tag) ? 'Published' : 'Its atespace') },
  {
    title: 'Taken from',
    cell: ({ sourceActor }) => <Link href={actorPath(sourceActor)}>{sourceActor?.name}</Link>,
  },
];

export function TagsPage(): ReactNode {
  const [atespace] = useSearchValue('atespace');
  const query = useLiveQuery({
    queryKey: ['tags', atespace],
    queryFn: ({ signal }) =>
      listAll(
        (pageToken) => api.control.listTags({ atespace, pageToken }, { signal }),
        ({ tags }) => tags.filter(({ metadata }) => atespace || metadata?.atespace !== goldenAtespace),
      ),
    follows: { kinds: ['tag'], atespace },
  });
  const templates = useTemplates().data;
  const templateOf = ({ status }: Tag): Ref | undefined =>
    templates?.find(({ metadata }) => metadata?.uid === status?.actorTemplateUid)?.metadata;
  return (
    <Page
      title="Tags"
      description="Named snapshots that outlive their actors, and that new ones can start from."
      actions={
        <DialogButton
          variant="primary"
          icon={Plus}
          dialog={(close) => <CreateTag atespace={atespace} onClose={close} />}
        >
          Create tag
        </DialogButton>
      }
    >
      <ResourceList
        noun="tag"
        query={query}
        columns={columns}
        actions={(tag) => <TagActions tag={tag} template={templateOf(tag)} />}
        empty={
          <Empty icon={TagIcon} title="No tags yet">
            Suspend an actor and tag it, to clone it as often as you like.
          </Empty>
        }
      />
    </Page>
  );
}

function CreateTag({ atespace: chosen, onClose }: { atespace: string; onClose(): void }): ReactNode {
  const atespaces = useOwnAtespaceNames();
  async function create(field: (name: string) => string): Promise<string> {
    const atespace = field('atespace');
    const { metadata } = await api.control.createTag({
      tag: {
        metadata: { atespace, name: field('name') },
        sourceActor: { atespace, name: field('actor') },
        scope: TagScope.ATESPACE,
      },
    });
    return `Created the tag ${formatRef(metadata)}`;
  }
  return (
    <FormDialog title="Create a tag" verb="Create" onSubmit={create} onClose={onClose}>
      <Field label="Name" name="name" required maxLength={63} />
      <Field
        label="Atespace"
        name="atespace"
        required
        defaultValue={chosen || atespaces[0]}
        suggestions={atespaces}
      />
      <Field label="Actor" name="actor" required hint="The suspended actor whose snapshot it keeps." />
    </FormDialog>
  );
}

function TagActions({ tag, template }: { tag: Tag; template: Ref | undefined }): ReactNode {
  const name = formatRef(tag.metadata);
  const change = isPublished(tag)
    ? {
        verb: 'Unpublish',
        icon: Lock,
        scope: TagScope.ATESPACE,
        effect: 'Only actors of its own atespace can then start from it. Clones that exist stay.',
      }
    : {
        verb: 'Publish',
        icon: Globe,
        scope: TagScope.PUBLISHED,
        effect: 'Actors of every atespace can then start from it, and so read all of its memory and files.',
      };
  async function changeScope(): Promise<string> {
    await api.control.updateTag({ tag: { ...tag, scope: change.scope } });
    return `${change.verb}ed the tag ${name}`;
  }
  async function remove(): Promise<string> {
    await api.control.deleteTag({ tag: refOf(tag.metadata), options: { uid: tag.metadata?.uid } });
    return `Deleted the tag ${name}`;
  }
  return (
    <>
      <DialogButton
        variant="quiet"
        icon={Plus}
        aria-label={`Create actor from ${name}`}
        dialog={(close) => <CreateActor template={template} tag={refOf(tag.metadata)} onClose={close} />}
      >
        Create actor
      </DialogButton>
      <DialogButton
        variant="quiet"
        icon={change.icon}
        aria-label={`${change.verb} ${name}`}
        dialog={(close) => (
          <FormDialog
            title={`${change.verb} ${name}?`}
            verb={change.verb}
            onSubmit={changeScope}
            onClose={close}
          >
            <p>{change.effect}</p>
          </FormDialog>
        )}
      />
      <DialogButton
        variant="quiet"
        icon={Trash2}
        aria-label={`Delete ${name}`}
        dialog={(close) => (
          <FormDialog title={`Delete ${name}?`} verb="Delete" danger onSubmit={remove} onClose={close}>
            <p>No new actor can start from it. Those that did go on as they are.</p>
          </FormDialog>
        )}
      />
    </>
  );
}
