import { type ReactNode, useState } from 'react';
import { useOwnAtespaceNames, useTemplates } from '../../api/catalog.js';
import { api } from '../../api/client.js';
import { Field, FormDialog } from '../../components/index.js';
import { formatRef, type Ref } from '../../format.js';
import { parseLabels, parseRef } from './typed-values.js';

type Props = {
  atespace?: string;
  template?: Ref;
  /** The snapshot to start from. */
  tag?: Ref;
  onClose(): void;
};

export function CreateActor({ tag, onClose, ...given }: Props): ReactNode {
  const atespaces = useOwnAtespaceNames();
  const templates = (useTemplates().data ?? []).map(({ metadata }) => formatRef(metadata));
  const [typedTemplate, setTemplate] = useState(given.template && formatRef(given.template));
  const [typedAtespace, setAtespace] = useState(given.atespace || tag?.atespace);
  const template = typedTemplate ?? (templates.length === 1 ? templates.join() : '');
  const atespace = typedAtespace ?? parseRef(template).atespace;

  async function create(field: (name: string) => string): Promise<string> {
    const metadata = { atespace: field('atespace'), name: field('name') };
    const actorTemplate = parseRef(field('template'), metadata.atespace);
    const labels = parseLabels(field('labels'));
    await api.fleets.createLabeledActor({ actor: { metadata, actorTemplate, labels, sourceTag: tag } });
    return `Created ${formatRef(metadata)}`;
  }
  return (
    <FormDialog
      title={tag ? `Create an actor from ${formatRef(tag)}` : 'Create an actor'}
      verb="Create"
      onSubmit={create}
      onClose={onClose}
    >
      <Field label="Name" name="name" required hint="Lower-case letters, digits and hyphens." />
      <Field
        label="Template"
        name="template"
        required
        placeholder="atespace/template"
        suggestions={templates}
        value={template}
        onChange={({ target }) => setTemplate(target.value)}
      />
      <Field
        label="Atespace"
        name="atespace"
        required
        suggestions={atespaces}
        value={atespace}
        onChange={({ target }) => setAtespace(target.value)}
      />
      <Field label="Labels" name="labels" placeholder="tier=free, team=search" hint="Optional." />
    </FormDialog>
  );
}
