import type { Case } from './case.js';
import { start } from './start.js';

export const cases: Case[] = [start];
