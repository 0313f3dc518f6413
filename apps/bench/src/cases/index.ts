import type { Case } from './case.js';
import { counters } from './counters.js';
import { start } from './start.js';
import { wake } from './wake.js';

export const cases: Case[] = [wake, counters, start];
