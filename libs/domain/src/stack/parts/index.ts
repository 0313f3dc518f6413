import { memberPart } from './members.js';
import type { Part } from './part.js';
import { timerPart } from './timers.js';
import { configMapPart, secretPart } from './value-sets.js';
import { volumePart } from './volumes.js';

export * from './members.js';
export type { Copy, Fault, Part, Surroundings, Wanted } from './part.js';
export * from './timers.js';
export * from './value-sets.js';
export * from './volumes.js';

/** Each kind is made after those before it, and deleted before them. */
export const stackParts: readonly Part[] = [secretPart, configMapPart, volumePart, memberPart, timerPart];
