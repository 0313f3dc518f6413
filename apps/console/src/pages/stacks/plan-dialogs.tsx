import { useQuery } from '@tanstack/react-query';
import { type ComponentProps, type ReactNode, useId, useState } from 'react';
import { useLocation } from 'wouter';
import { StackAction, type StackPlan } from '#protocol/public';
import { api } from '../../api/client.js';
import { messageOf } from '../../api/failures.js';
import { Field, FormDialog, Loading, Notice, useSettled } from '../../components/index.js';
import { type Ref, sentenceCase } from '../../format.js';

type Props = { stack: Ref; onClose(): void };

type PlannedProps = Omit<ComponentProps<typeof FormDialog>, 'onSubmit' | 'disabled' | 'children'> & {
  /** What the user has entered, if the change depends on that. */
  input?: string;
  change(dryRun: boolean, input: string): Promise<{ plan?: StackPlan }>;
  /** Called once the change is made. It gives the toast. */
  onDone(): string;
  children?: ReactNode;
};

/** Shows the steps of a change, and what they discard, before it can be made. */
function PlannedDialog({ input = '', change, onDone, danger, children, ...dialog }: PlannedProps): ReactNode {
  const planned = useSettled(input);
  const { data, error } = useQuery({
    queryKey: ['plan', useId(), planned],
    queryFn: () => change(true, planned),
    // Each dry run is audited, so `refresh` is not to repeat it.
    staleTime: 'static',
    gcTime: 0,
  });
  const isCurrent = planned === input;
  const answer = isCurrent ? data : undefined;
  const discards = answer?.plan?.steps.some(({ loss }) => loss);
  return (
    <FormDialog
      {...dialog}
      danger={danger || discards}
      disabled={!answer}
      onSubmit={() => change(false, input).then(onDone)}
    >
      {children}
      {answer ? (
        <Steps plan={answer.plan} />
      ) : isCurrent && error ? (
        <Notice>{messageOf(error)}</Notice>
      ) : (
        <Loading />
      )}
    </FormDialog>
  );
}

function Steps({ plan }: { plan: StackPlan | undefined }): ReactNode {
  if (!plan?.steps.length) return <p className="muted">No step is needed.</p>;
  return (
    <ol className="plan" aria-label="Steps">
      {plan.steps.map(({ action, kind, name, changes, loss }) => (
        <li key={`${action} ${kind} ${name}`}>
          {sentenceCase(StackAction[action] ?? 'CHANGE')} {kind} <code>{name}</code>{' '}
          <span className="muted">{changes.join(', ')}</span>
          {loss && <small>Discards {loss}</small>}
        </li>
      ))}
    </ol>
  );
}

export function ScaleDialog({
  stack,
  target,
  replicas,
  onClose,
}: Props & { target: string; replicas: number }): ReactNode {
  const [input, setInput] = useState(String(replicas));
  return (
    <PlannedDialog
      title={`Scale ${target}`}
      verb="Scale"
      input={input}
      change={(dryRun, text) =>
        api.stacks.scaleStack({ stack, target, replicas: text ? Math.trunc(Number(text)) : replicas, dryRun })
      }
      onDone={() => `Scaling ${target} to ${input}`}
      onClose={onClose}
    >
      <Field
        label="Replicas"
        type="number"
        required
        min={0}
        max={500}
        value={input}
        onChange={(event) => setInput(event.target.value)}
      />
    </PlannedDialog>
  );
}

export function RollBackDialog({ stack, revision, onClose }: Props & { revision: number }): ReactNode {
  return (
    <PlannedDialog
      title={`Roll ${stack.name} back to revision ${revision}?`}
      verb="Roll back"
      change={(dryRun) => api.stacks.rollBackStack({ stack, revision, dryRun })}
      onDone={() => `Rolling back to revision ${revision}`}
      onClose={onClose}
    />
  );
}

export function DeleteDialog({ stack, onClose }: Props): ReactNode {
  const [, navigate] = useLocation();
  return (
    <PlannedDialog
      title={`Delete ${stack.name}, and all that it owns?`}
      verb="Delete"
      danger
      change={(dryRun) => api.stacks.deleteStack({ stack, dryRun })}
      onDone={() => {
        navigate('/stacks');
        return `Deleting ${stack.name}`;
      }}
      onClose={onClose}
    />
  );
}
