import { Layers, Package, ScrollText, Tag } from 'lucide-react';
import type { Detail, Section } from '../frame/sections.js';
import { ActorPage } from './actor/actor-page.js';
import { AuditPage } from './audit-page.js';
import { StackPage } from './stacks/stack-page.js';
import { StacksPage } from './stacks/stacks-page.js';
import { TagsPage } from './tags-page.js';
import { TemplatePage } from './templates/template-page.js';
import { TemplatesPage } from './templates/templates-page.js';
import './shared/shared.css';

export const sections: Section[] = [
  { title: 'Templates', path: '/templates', icon: Package, key: 't', component: TemplatesPage },
  { title: 'Tags', path: '/tags', icon: Tag, key: 'g', component: TagsPage },
  { title: 'Stacks', path: '/stacks', icon: Layers, key: 's', component: StacksPage },
  { title: 'Audit', path: '/audit', icon: ScrollText, key: 'u', component: AuditPage },
];

export const details: Detail[] = [
  { path: '/actors/:atespace/:name/:tab?', component: ActorPage },
  { path: '/templates/:atespace/:name/:tab?', component: TemplatePage },
  { path: '/stacks/:atespace/:name', component: StackPage },
];
