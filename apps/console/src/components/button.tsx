import { LoaderCircle, type LucideIcon } from 'lucide-react';
import type { ComponentProps, ReactNode } from 'react';

type Props = ComponentProps<'button'> & {
  variant?: 'plain' | 'primary' | 'danger' | 'quiet';
  /** A button with only an icon needs an `aria-label`. */
  icon?: LucideIcon;
  /** It takes no click meanwhile, but keeps the focus, which `disabled` would drop. */
  busy?: boolean;
};

export function Button({ variant = 'plain', icon, busy, children, onClick, ...rest }: Props): ReactNode {
  const Icon = busy ? LoaderCircle : icon;
  return (
    <button
      type="button"
      className={`button ${variant}`}
      title={rest['aria-label']}
      aria-disabled={busy || undefined}
      onClick={busy ? (event) => event.preventDefault() : onClick}
      {...rest}
    >
      {Icon && <Icon size={15} className={busy ? 'spinning' : undefined} aria-hidden />}
      {children}
    </button>
  );
}
