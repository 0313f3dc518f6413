import { describeWithPrograms, useInstallation } from '#test-harness';
import { actorPage } from './console/actor-page.js';
import { fleetAndActors } from './console/fleet-and-actors.js';
import { resourcePages } from './console/resource-pages.js';
import { signingIn } from './console/signing-in.js';
import { useConsole } from './console/visit.js';

describeWithPrograms('the console', ['chromium'], () => {
  const visit = useConsole(useInstallation({ args: ['--workers', '1'] }));

  describe('signing in', () => signingIn(visit));
  describe('the fleet and its actors', () => fleetAndActors(visit));
  describe("an actor's page", () => actorPage(visit));
  describe('templates, tags, stacks and the audit trail', () => resourcePages(visit));
});
