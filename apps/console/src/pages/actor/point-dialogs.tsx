import { type ReactNode, useState } from 'react';
import { useLocation } from 'wouter';
import { type Point, SnapshotContentScope } from '#protocol/public';
import { actorPath, actorsPath } from '../../addresses.js';
import { api } from '../../api/client.js';
import { Field, FormDialog, Notice, toast } from '../../components/index.js';
import { plural, type Ref } from '../../format.js';

type Props = { actor: Ref; onClose(): void };
type PointProps = Props & { point: Point };

const labelOf = (point: Point | undefined): string =>
  `point ${point?.id}${point?.name ? ` (${point.name})` : ''}`;

/** One for each dialog, so that submitting it again after a lost answer repeats nothing. `randomUUID` would need TLS. */
const useRequestId = (): string => useState(() => crypto.getRandomValues(new Uint32Array(4)).join('-'))[0];

export function CheckpointDialog({ actor, onClose }: Props): ReactNode {
  return (
    <FormDialog
      title={`Checkpoint ${actor.name}`}
      verb="Save the point"
      onClose={onClose}
      onSubmit={async (field) => {
        const { point } = await api.timeline.checkpointActor({
          actor,
          name: field('name'),
          note: field('note'),
        });
        return `Saved as ${labelOf(point)}`;
      }}
    >
      <p>Keeps its present state as a point. A running actor runs on, and a sleeping one is not woken.</p>
      <Field
        label="Name"
        name="name"
        hint="Optional. Lower-case letters, digits and hyphens."
        maxLength={63}
      />
      <Field label="Note" name="note" hint="Optional." maxLength={256} />
    </FormDialog>
  );
}

export function RewindDialog({ actor, point, onClose }: PointProps): ReactNode {
  const requestId = useRequestId();
  return (
    <FormDialog
      title={`Rewind ${actor.name} to ${labelOf(point)}?`}
      verb="Rewind"
      onClose={onClose}
      onSubmit={async (field) => {
        const request = { actor, point: point.id, note: field('note'), requestId };
        const { undoPoint, wakeFailure } = await api.timeline.rewindActor(request);
        if (wakeFailure) toast(`It is not running again. ${wakeFailure.message}`, 'bad');
        return `Rewound to ${labelOf(point)}. Point ${undoPoint} undoes this.`;
      }}
    >
      <p>
        Its memory and files go back, and its connections end. External volumes stay as they are. The state
        that it leaves is kept as a point named <code>undo</code>.
      </p>
      <Field label="Note" name="note" hint="Optional. Why, for the timeline." maxLength={256} />
    </FormDialog>
  );
}

/** Without a point, it forks the present state. */
export function ForkDialog({ actor, point, onClose }: Props & { point?: Point }): ReactNode {
  const requestId = useRequestId();
  const [, navigate] = useLocation();
  return (
    <FormDialog
      title={`Fork ${actor.name} ${point ? `from ${labelOf(point)}` : 'as it is now'}`}
      verb="Fork"
      onClose={onClose}
      onSubmit={async (field) => {
        const [name, count] = [field('name'), Number(field('count'))];
        const names =
          count > 1 ? Array.from({ length: count }, (_, index) => `${name}-${index + 1}`) : [name];
        const forked = await api.timeline.forkActor({ actor, names, point: point?.id, requestId });
        const { atespace } = actor;
        navigate(count > 1 ? actorsPath({ atespace, name: `${name}-` }) : actorPath({ atespace, name }));
        return `Forked ${count > 1 ? plural(count, 'actor') : name} from ${labelOf(forked.point)} of ${actor.name}`;
      }}
    >
      <Field label="Name" name="name" required maxLength={63} hint={`In the atespace ${actor.atespace}.`} />
      <Field
        label="How many"
        name="count"
        type="number"
        required
        min={1}
        max={100}
        defaultValue={1}
        hint="Several are named NAME-1, NAME-2 and so on."
      />
      {(!point || point.scope === SnapshotContentScope.FULL) && (
        <Notice tone="busy">A fork shares its source's random state, and every secret in its memory.</Notice>
      )}
    </FormDialog>
  );
}

export function ForgetDialog({ actor, point, onClose }: PointProps): ReactNode {
  return (
    <FormDialog
      title={`Delete ${labelOf(point)}?`}
      verb="Delete"
      danger
      onClose={onClose}
      onSubmit={async () => {
        await api.timeline.deletePoint({ actor, point: point.id });
        return `Deleted ${labelOf(point)}`;
      }}
    >
      <p>The actor can no longer return to it. Forks that were made from it stay.</p>
    </FormDialog>
  );
}

export function RevertDialog({ actor, onClose }: Props): ReactNode {
  return (
    <FormDialog
      title={`Revert ${actor.name}?`}
      verb="Revert"
      onClose={onClose}
      onSubmit={async () => {
        await api.control.revertActor({ actor });
        return `Reverted ${actor.name}`;
      }}
    >
      <p>It returns to its last snapshot, and can be woken again. All that it did since is discarded.</p>
    </FormDialog>
  );
}
