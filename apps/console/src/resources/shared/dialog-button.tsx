import { type ComponentProps, type ReactNode, useState } from 'react';
import { Button } from '../../components/index.js';

type Props = ComponentProps<typeof Button> & { dialog(close: () => void): ReactNode };

export function DialogButton({ dialog, ...button }: Props): ReactNode {
  const [isOpen, setIsOpen] = useState(false);
  return (
    <>
      <Button {...button} aria-haspopup="dialog" onClick={() => setIsOpen(true)} />
      {isOpen && dialog(() => setIsOpen(false))}
    </>
  );
}
