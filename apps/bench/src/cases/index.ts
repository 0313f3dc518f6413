import type { Case } from './case.js';
import { coldWake } from './cold-wake.js';
import { counters } from './counters.js';
import { cycles } from './cycles.js';
import { million } from './million.js';
import { requests } from './requests.js';
import { scale } from './scale.js';
import { start } from './start.js';
import { suspend, workspace } from './suspend.js';
import { wake } from './wake.js';

export const cases: Case[] = [
  wake,
  coldWake,
  suspend,
  workspace,
  counters,
  requests,
  start,
  cycles,
  scale,
  million,
];
