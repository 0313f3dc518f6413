import { Activity, Boxes } from 'lucide-react';
import { ActorsPage } from '../actors/actors-page.js';
import { FleetPage } from '../fleet/fleet-page.js';
import { details, sections as resourceSections } from '../resources/routes.js';
import type { Section } from './sections.js';

export const sections: Section[] = [
  { title: 'Fleet', path: '/', icon: Activity, key: 'f', component: FleetPage },
  { title: 'Actors', path: '/actors', icon: Boxes, key: 'a', component: ActorsPage },
  ...resourceSections,
];

export const routes = [...sections, ...details];
