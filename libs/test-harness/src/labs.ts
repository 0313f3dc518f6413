import { whyNoLab } from '#lab';
import { describeUnless } from './prerequisites.js';

export const describeWithLab = (name: string, tests: () => void) => describeUnless(whyNoLab(), name, tests);
