import type { LucideIcon } from 'lucide-react';
import type { ComponentType } from 'react';

/** An entry of the navigation. */
export type Section = {
  title: string;
  path: string;
  icon: LucideIcon;
  /** "g" and then this key goes there. */
  key: string;
  component: ComponentType;
};

/** A page that is reached from another. Its path is a pattern, such as /actors/:atespace/:name. */
export type Detail = { path: string; component: ComponentType };
