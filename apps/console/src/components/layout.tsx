import { type ReactNode, useEffect, useId } from 'react';
import { Link, useLocation } from 'wouter';

type PageProps = {
  title: string;
  /** Beside the title. */
  badge?: ReactNode;
  description?: ReactNode;
  /** The list that this page is an item of. */
  parent?: { title: string; href: string };
  actions?: ReactNode;
  children: ReactNode;
};

export function Page({ title, badge, description, parent, actions, children }: PageProps): ReactNode {
  useEffect(() => {
    document.title = `${title} · Torpor`;
  }, [title]);
  return (
    <>
      <header className="page-header">
        <div>
          {parent && (
            <Link className="parent" href={parent.href}>
              {parent.title}
            </Link>
          )}
          <div className="row">
            <h1>{title}</h1>
            {badge}
          </div>
          {description && <p className="muted">{description}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      {children}
    </>
  );
}

type CardProps = {
  title?: string;
  actions?: ReactNode;
  /** No padding, as for a table. */
  flush?: boolean;
  children: ReactNode;
};

export function Card({ title, actions, flush, children }: CardProps): ReactNode {
  const titleId = useId();
  return (
    <section className="card" aria-labelledby={title && titleId}>
      {title && (
        <header>
          <h2 id={titleId}>{title}</h2>
          {actions && <div className="row">{actions}</div>}
        </header>
      )}
      {flush ? children : <div className="card-body">{children}</div>}
    </section>
  );
}

/** Each tab has an address of its own. */
export function Tabs({ label, tabs }: { label: string; tabs: { title: string; href: string }[] }): ReactNode {
  const [path] = useLocation();
  return (
    <nav className="tabs" aria-label={label}>
      {tabs.map(({ title, href }) => (
        <Link key={href} href={href} aria-current={href === path ? 'page' : undefined}>
          {title}
        </Link>
      ))}
    </nav>
  );
}

/** Names and values. One without a value is left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(facts)
        .filter(([, value]) => value || value === 0)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
