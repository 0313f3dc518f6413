import { useMutation } from '@tanstack/react-query';
import { type ComponentProps, type ReactNode, useId, useLayoutEffect, useRef, useState } from 'react';
import { messageOf } from '../api/failures.js';
import { refresh } from '../api/queries.js';
import { Button } from './button.js';
import { Notice } from './states.js';
import { toast } from './toasts.js';

type DialogProps = { title: string; onClose(): void; children: ReactNode };

/** It is open while it is rendered. The browser keeps the focus in it, and gives it back afterwards. */
export function Dialog({ title, onClose, children }: DialogProps): ReactNode {
  const element = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    return () => dialog?.close();
  }, []);
  return (
    <dialog ref={element} aria-labelledby={titleId} onCancel={onClose}>
      <h2 id={titleId}>{title}</h2>
      {children}
    </dialog>
  );
}

type FormProps = DialogProps & {
  /** The label of the button that submits. */
  verb: string;
  danger?: boolean;
  /** It cannot be submitted meanwhile. */
  disabled?: boolean;
  /** `field` reads an input by its name. What it returns is shown as a toast, and a failure stays in the form. */
  onSubmit(field: (name: string) => string): Promise<string>;
};

/** A form, or without fields a confirmation. */
export function FormDialog({
  title,
  verb,
  danger,
  disabled,
  onSubmit,
  onClose,
  children,
}: FormProps): ReactNode {
  const form = useRef<HTMLFormElement>(null);
  const submission = useMutation({
    mutationFn: (fields: FormData) => onSubmit((name) => String(fields.get(name) ?? '').trim()),
    onSuccess: (message) => toast(message),
    // Closing the dialog does not stop the call.
    onError: (error) => {
      if (!form.current) toast(messageOf(error), 'bad');
    },
    onSettled: refresh,
  });
  return (
    <Dialog title={title} onClose={onClose}>
      <form
        ref={form}
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          submission.mutate(new FormData(event.currentTarget), { onSuccess: onClose });
        }}
      >
        {children}
        {submission.error && <Notice>{messageOf(submission.error)}</Notice>}
        <footer className="row end">
          <Button onClick={onClose}>{submission.isPending ? 'Close' : 'Cancel'}</Button>
          <Button
            type="submit"
            variant={danger ? 'danger' : 'primary'}
            busy={submission.isPending}
            disabled={disabled}
          >
            {verb}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}

type OpenerProps = ComponentProps<typeof Button> & { dialog(close: () => void): ReactNode };

export function DialogButton({ dialog, ...button }: OpenerProps): ReactNode {
  const [isOpen, setIsOpen] = useState(false);
  return (
    <>
      <Button {...button} aria-haspopup="dialog" onClick={() => setIsOpen(true)} />
      {isOpen && dialog(() => setIsOpen(false))}
    </>
  );
}
