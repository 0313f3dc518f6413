import { CheckService } from '#protocol';
import { rulesFor, type ServiceRules } from '../rule.js';
import { needsToSeeAll } from './log.js';

export const checkRules: ServiceRules = rulesFor(CheckService, { check: () => needsToSeeAll });
