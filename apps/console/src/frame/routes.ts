import { details, sections as resourceSections } from '../resources/routes.js';
import type { Section } from './sections.js';

export const sections: Section[] = [...resourceSections];

export const routes = [...sections, ...details];
