import { atespace, eventually, ref } from '#test-harness';
import { type ConsoleVisit, untilText } from './visit.js';

export function fleetAndActors(visit: ConsoleVisit) {
  const { installation, region } = visit;
  const untilListed = (names: string[]) =>
    eventually(async () =>
      expect(await visit.page.locator('tbody a').allInnerTexts()).toEqual(
        names.map((name) => `test/${name}`),
      ),
    );

  beforeEach(() => installation.deleteActors());

  it('follows an actor onto a slot and off it, with its wake and the memory that it leaves', async () => {
    const { api } = installation;
    const saved = async () => (await api.fleets.searchActors({ count: true })).count.savedMemoryBytes;
    await installation.createActor('sleeper');
    const fromGolden = await saved();
    await visit.open('/');
    await untilText(region('Memory saved'), /\d MiB/);
    await untilText(visit.page.getByRole('status', { name: 'Event stream' }), 'Live');

    await installation.run('sleeper', `(globalThis.kept = Buffer.alloc(32 << 20, 1)).length`);
    const slot = region('Workers').getByRole('link', { name: /^test\/sleeper/ });
    await region('Workers').getByRole('link', { name: 'test/sleeper: Running' }).waitFor();
    await untilText(region('Memory saved'), /\b0 B/);
    const commits = await installation.commitsOf('actor', ref('sleeper'));
    const timeOf = (wanted) =>
      Date.parse(commits.find(({ events }) => events.some(({ type }) => type === wanted)).time);
    const ms = timeOf('ActorResumed') - timeOf('ActorResumeStarted');
    const took = ms < 1000 ? `${ms} ms` : `${Number((ms / 1000).toFixed(1))} s`;
    await untilText(region('Activity'), new RegExp(`test/sleeper\\s+woke in ${took}`));
    await region('Wake latency')
      .getByRole('img', { name: /wakes?, the slowest/ })
      .waitFor();
    await visit.shot('fleet');

    await api.control.suspendActor({ actor: ref('sleeper') });
    await slot.waitFor({ state: 'detached' });
    const bytes = await saved();
    expect(bytes - fromGolden).toBeGreaterThan(30 << 20);
    await untilText(region('Memory saved'), `${Number((Number(bytes) / 2 ** 20).toFixed(1))} MiB`);
  });

  it('creates, resumes, suspends and deletes an actor by keyboard alone', async () => {
    const { page } = visit;
    const press = async (...keys: string[]) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    const focus = page.locator(':focus');
    await visit.open('/');
    await region('Workers').waitFor();
    await press('g', 'a');
    await page.getByText('No actors yet').waitFor();
    await visit.shot('actors-empty');
    await press('Tab', 'Enter');
    await page.keyboard.type('<b>Bad</b>');
    await press('Tab', 'Control+a');
    await page.keyboard.type('test/workbench');
    await press('Enter');
    await untilText(page.getByRole('dialog').getByRole('alert'), /name/);
    await visit.shot('create-actor');
    await press('Shift+Tab', 'Control+a');
    await page.keyboard.type('typed');
    await press('Enter');
    await untilListed(['typed']);
    await untilText(focus, 'Create actor');

    while ((await focus.getAttribute('aria-label')) !== 'Resume test/typed') await press('Tab');
    await press('Enter');
    await untilText(focus, 'Suspend');
    expect(await installation.stateOf('typed')).toBe('RUNNING');
    await press('Enter');
    await untilText(focus, 'Resume');
    expect(await installation.stateOf('typed')).toBe('SUSPENDED');
    await press('Tab', 'Enter', 'Escape', 'Enter', 'Tab', 'Enter');
    await page.getByText('No actors yet').waitFor();
  });

  it('searches, filters and pages on the server', async () => {
    const { page } = visit;
    const names = Array.from({ length: 27 }, (_, index) => `user-${10 + index}`);
    const create = (name: string) =>
      installation.api.fleets.createLabeledActor({
        actor: {
          metadata: { atespace, name },
          actorTemplate: ref('workbench'),
          labels: { tier: name.endsWith('0') ? 'gold' : 'free' },
        },
      });
    await Promise.all(names.map(create));
    await visit.open('/actors');
    await untilListed(names.slice(0, 25));
    await visit.shot('actors');
    await page.getByText('27 actors').waitFor();
    await page.getByRole('button', { name: 'Next page' }).click();
    await untilListed(names.slice(25));

    await page.keyboard.press('/');
    await page.keyboard.type('ER-2');
    await untilListed(names.slice(10, 20));
    await page.getByLabel('Labels').fill('tier in (');
    await untilText(page.getByRole('alert'), /not valid/);
    await page.getByLabel('Labels').fill('tier=gold');
    await untilListed(['user-20']);
    await page.reload();
    await untilListed(['user-20']);
    await create('user-200');
    await untilListed(['user-20', 'user-200']);
    await page.getByLabel('State').selectOption('RUNNING');
    await page.getByText('No actor matches').waitFor();
  });

  it('says that the gateway is out of reach, and recovers by itself', async () => {
    const { page } = visit;
    let breakOff: () => void;
    const stall = new Promise<void>((resolve) => {
      breakOff = resolve;
    });
    await page.route(/Service\/|ateapi/, (route) => stall.then(() => route.abort()));
    await visit.open('/actors');
    await page.getByRole('status', { name: 'Loading' }).waitFor();
    breakOff();
    await untilText(page.getByRole('alert'), /does not answer/);
    await untilText(page.getByRole('status', { name: 'Event stream' }), 'Offline');
    await visit.shot('outage');
    await page.unrouteAll();
    await page.getByText('No actors yet').waitFor();
    await untilText(page.getByRole('complementary'), 'root');
  });

  it("follows the system's theme until another is chosen, and remembers that", async () => {
    const { page } = visit;
    const background = () => page.evaluate('getComputedStyle(document.body).backgroundColor');
    await visit.open('/actors');
    const light = await background();
    await page.emulateMedia({ colorScheme: 'dark' });
    expect(await background()).not.toBe(light);
    await page.getByRole('button', { name: 'Light theme' }).click();
    await page.reload();
    expect(await background()).toBe(light);
  });
}
