import { describeWithTools, useInstallation } from '#test-harness';
import { fleetAndActors } from './console/fleet-and-actors.js';
import { signingIn } from './console/signing-in.js';
import { useConsole } from './console/visit.js';

describeWithTools('the console', ['command -v chromium'], () => {
  const visit = useConsole(useInstallation({ args: ['--workers', '1'] }));

  describe('signing in', () => signingIn(visit));
  describe('the fleet and its actors', () => fleetAndActors(visit));
});
