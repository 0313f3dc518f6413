import { Moon, Play, StepForward, Trash2 } from 'lucide-react';
import type { ReactNode } from 'react';
import { type Stack, StackPhase } from '#protocol/public';
import { api } from '../../api/client.js';
import { useAction } from '../../api/queries.js';
import { Button, DialogButton, toast } from '../../components/index.js';
import { refOf } from '../../format.js';
import { plainText } from '../../plain-text.js';
import { DeleteDialog } from './plan-dialogs.js';

export function StackActions({ stack: { metadata, status } }: { stack: Stack }): ReactNode {
  const stack = refOf(metadata);
  const resume = useAction(async () => {
    const [first, ...others] = (await api.stacks.resumeStack({ stack })).problems;
    if (first) {
      const who = `${first.actor?.name}${others.length > 0 ? ' and other members' : ''}`;
      toast(`${who} did not start. ${plainText(first.failure?.message ?? '')}`, 'bad');
    }
    return `Resumed ${stack.name}`;
  });
  const suspend = useAction(() => api.stacks.suspendStack({ stack }).then(() => `Suspended ${stack.name}`));
  const goOn = useAction(() => api.stacks.continueStack({ stack }).then(() => `Continued ${stack.name}`));
  const isDeleting = status?.phase === StackPhase.DELETING;
  return (
    <>
      {(status?.phase === StackPhase.HALTED || status?.phase === StackPhase.DEGRADED) && (
        <Button variant="primary" icon={StepForward} busy={goOn.isPending} onClick={() => goOn.mutate()}>
          Continue
        </Button>
      )}
      <Button icon={Play} busy={resume.isPending} disabled={isDeleting} onClick={() => resume.mutate()}>
        Resume
      </Button>
      <Button icon={Moon} busy={suspend.isPending} disabled={isDeleting} onClick={() => suspend.mutate()}>
        Suspend
      </Button>
      {/* A deletion that has halted goes on when the stack is deleted again. */}
      <DialogButton icon={Trash2} dialog={(close) => <DeleteDialog stack={stack} onClose={close} />}>
        {isDeleting ? 'Delete again' : 'Delete'}
      </DialogButton>
    </>
  );
}
