import { Activity, Boxes, Layers, type LucideIcon, Package, ScrollText, Tag } from 'lucide-react';
import type { ComponentType } from 'react';
import { ActorPage } from '../pages/actor/actor-page.js';
import { ActorsPage } from '../pages/actors/actors-page.js';
import { AuditPage } from '../pages/audit/audit-page.js';
import { FleetPage } from '../pages/fleet/fleet-page.js';
import { StackPage } from '../pages/stacks/stack-page.js';
import { StacksPage } from '../pages/stacks/stacks-page.js';
import { TagsPage } from '../pages/tags/tags-page.js';
import { TemplatePage } from '../pages/templates/template-page.js';
import { TemplatesPage } from '../pages/templates/templates-page.js';

type Route = { path: string; component: ComponentType };

/** An entry of the sidebar. "g" and then its key goes there. */
type Section = Route & { title: string; icon: LucideIcon; key: string };

export const sections: Section[] = [
  { title: 'Fleet', path: '/', icon: Activity, key: 'f', component: FleetPage },
  { title: 'Actors', path: '/actors', icon: Boxes, key: 'a', component: ActorsPage },
  { title: 'Templates', path: '/templates', icon: Package, key: 't', component: TemplatesPage },
  { title: 'Tags', path: '/tags', icon: Tag, key: 'g', component: TagsPage },
  { title: 'Stacks', path: '/stacks', icon: Layers, key: 's', component: StacksPage },
  { title: 'Audit', path: '/audit', icon: ScrollText, key: 'u', component: AuditPage },
];

export const routes: Route[] = [
  ...sections,
  { path: '/actors/:atespace/:name/:tab?', component: ActorPage },
  { path: '/templates/:atespace/:name/:tab?', component: TemplatePage },
  { path: '/stacks/:atespace/:name', component: StackPage },
];
