import type { Detail, Section } from '../frame/sections.js';

export const sections: Section[] = [];

export const details: Detail[] = [];
