import { Moon, Play, Trash2 } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { type Actor, ActorState } from '#protocol/public';
import { api } from '../../api/client.js';
import { useAction } from '../../api/queries.js';
import { Button, DialogButton, FormDialog } from '../../components/index.js';
import { formatRef, refOf } from '../../format.js';

type Props = {
  actor: Pick<Actor, 'metadata' | 'status'>;
  /** For a row of a table. */
  quiet?: boolean;
  onDeleted?(): void;
};

const { RUNNING, RESUMING, CRASHED, DELETING } = ActorState;

function DeleteActor({ actor, onDeleted, onClose }: Props & { onClose(): void }): ReactNode {
  const ref = refOf(actor.metadata);
  // The actor that was asked about, not a later one of its name.
  const [uid] = useState(actor.metadata?.uid);
  async function remove(): Promise<string> {
    await api.control.deleteActor({ actor: ref, anyState: true, options: { uid } });
    onDeleted?.();
    return `Deleted ${formatRef(ref)}`;
  }
  return (
    <FormDialog title={`Delete ${formatRef(ref)}?`} verb="Delete" danger onSubmit={remove} onClose={onClose}>
      <p>
        {actor.status?.state === RUNNING && 'It is running now. '}
        Its memory, its files and its timeline are deleted, and cannot be brought back.
      </p>
    </FormDialog>
  );
}

export function ActorActions({ actor, quiet, onDeleted }: Props): ReactNode {
  const ref = refOf(actor.metadata);
  const name = formatRef(ref);
  const state = actor.status?.state;
  const change = useAction(async (verb: 'Resume' | 'Suspend') => {
    await (verb === 'Resume' ? api.control.resumeActor : api.control.suspendActor)({ actor: ref });
    return `${verb === 'Resume' ? 'Resumed' : 'Suspended'} ${name}`;
  });
  const next = state === RUNNING || state === RESUMING ? 'Suspend' : 'Resume';
  const verb = change.isPending ? change.variables : next;
  const variant = quiet ? 'quiet' : 'plain';
  return (
    <>
      <Button
        variant={variant}
        icon={verb === 'Resume' ? Play : Moon}
        aria-label={`${verb} ${name}`}
        busy={change.isPending}
        disabled={state === CRASHED || state === DELETING}
        onClick={() => change.mutate(verb)}
      >
        {verb}
      </Button>
      <DialogButton
        variant={variant}
        icon={Trash2}
        aria-label={`Delete ${name}`}
        dialog={(close) => <DeleteActor actor={actor} onDeleted={onDeleted} onClose={close} />}
      >
        {!quiet && 'Delete'}
      </DialogButton>
    </>
  );
}
