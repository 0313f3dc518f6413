import type { ReactNode } from 'react';
import { Redirect } from 'wouter';
import { useAddress } from '../../addresses.js';
import { Tabs } from '../../components/index.js';

/** `titles` goes by the last part of each tab's address, which is empty for the first. */
type Props = { label: string; base: string; titles: Record<string, string> };

export function ResourceTabs({ label, base, titles }: Props): ReactNode {
  if (!Object.hasOwn(titles, useAddress().tab)) return <Redirect to={base} replace />;
  const tabs = Object.entries(titles).map(([tab, title]) => ({ title, href: tab ? `${base}/${tab}` : base }));
  return <Tabs label={label} tabs={tabs} />;
}
