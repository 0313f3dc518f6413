import { type Timer, TimerService } from '#protocol';
import { type Need, need, needWhereVisible, rulesFor, type ServiceRules } from '../rule.js';

/** A timer sends whatever request its writer likes, as ingress would. */
const needsToWrite = (verbs: ('create' | 'update')[], timer: Timer | undefined): Need[] => [
  ...verbs.map((verb) => need(verb, 'timer', timer?.metadata)),
  need('invoke', 'actor', timer?.metadata),
];

export const timerRules: ServiceRules = rulesFor(TimerService, {
  createTimer: ({ timer }) => needsToWrite(['create'], timer),
  applyTimer: ({ timer }) => needsToWrite(['update', 'create'], timer),
  getTimer: ({ timer }) => need('get', 'timer', timer),
  listTimers: (request) => needWhereVisible('list', 'timer', request),
  deleteTimer: ({ timer }) => need('delete', 'timer', timer),
});
