import { atespace, eventually, ref, temporaryDirectory } from '#test-harness';
import { type ConsoleVisit, untilText } from './visit.js';

export function resourcePages(visit: ConsoleVisit) {
  const { installation, button, confirm, dialog, link, region, row } = visit;

  beforeAll(async () => {
    await installation.deleteActors();
    const image = await installation.pack(temporaryDirectory(), ['sh']);
    await installation.readyTemplate(
      'broken',
      {},
      { image, command: ['sh', '-c', 'echo "<b>no config</b>"; exit 1'] },
    );
  });

  it('lists templates, and shows why one could not be built', async () => {
    const { page } = visit;
    await visit.open('/templates');
    await untilText(row('workbench'), 'Ready');
    await untilText(row('broken'), 'Failed');
    await visit.shot('templates');
    await page.getByLabel('Search templates').fill('nothing');
    await page.getByText('No template matches').waitFor();
    await page.getByLabel('Search templates').fill('BRO');
    await page.getByRole('link', { name: 'broken' }).press('Enter');
    await untilText(page.getByRole('main').getByRole('alert'), /could not be built/);
    await untilText(region('Settings'), 'default settings');
    await visit.shot('template');
    await page.getByRole('link', { name: 'Build log' }).click();
    await untilText(page.getByRole('log'), '<b>no config</b>');
  });

  it('tags an actor, publishes and clones the tag, and finds that in the audit trail', async () => {
    const { page } = visit;
    await installation.createActor('stocked');
    await installation.count('stocked');
    await visit.open('/tags');
    await page.getByText('No tags yet').waitFor();
    await button('Create tag').click();
    await dialog().getByLabel('Name').fill('full');
    await dialog().getByLabel('Actor').fill('stocked');
    await confirm('Create');
    await untilText(dialog().getByRole('alert'), /suspend/i);
    await installation.api.control.suspendActor({ actor: ref('stocked') });
    await confirm('Create');
    await untilText(row('full'), 'Ready');
    await button('Publish test/full').click();
    await confirm('Publish');
    await untilText(row('full'), 'Published');
    await visit.shot('tags');
    await button('Create actor from test/full').click();
    await dialog().getByLabel('Name').fill('clone');
    await confirm('Create');
    await dialog().waitFor({ state: 'detached' });
    expect(await installation.count('clone')).toEqual({ memory: 2, file: 2 });
    await button('Delete test/full').click();
    await confirm('Delete');
    await page.getByText('No tags yet').waitFor();

    await page.getByRole('link', { name: 'Audit' }).click();
    await row('test/clone').waitFor();
    await visit.shot('audit');
    expect(await page.locator('.table').evaluate((table) => table.scrollWidth - table.clientWidth)).toBe(0);
    await page.getByLabel('Name').fill('test/full');
    await eventually(async () =>
      expect(await page.locator('tbody td:nth-child(3)').allInnerTexts()).toEqual([
        'delete',
        'update',
        'create',
        'create',
      ]),
    );
    await page.getByLabel('Outcome').selectOption('error');
    await row('delete').waitFor({ state: 'detached' });
    await button('Details').press('Enter');
    await untilText(dialog(), /FAILED_PRECONDITION.*CreateTag/s);
    await visit.shot('audit-entry');
    await page.keyboard.press('Escape');
    await page.getByLabel('Principal').fill('user:nobody');
    await page.getByText('No entry matches').waitFor();
  });

  it("follows a stack's rollout to its halt, continues it, and rolls it back", async () => {
    const { page } = visit;
    const header = page.locator('.page-header');
    const apply = (template: string) =>
      installation.api.stacks.applyStack({
        stack: {
          metadata: { atespace, name: 'team' },
          roles: [
            { name: 'planner', template: 'workbench' },
            { name: 'coder', template, replicas: 2, startsAfter: ['planner'] },
          ],
        },
      });
    await visit.open('/stacks');
    await page.getByText('No stacks yet').waitFor();
    await apply('workbench');
    await untilText(row('team'), /Ready\s+3 of 3/);
    await visit.shot('stacks');
    await page.getByRole('link', { name: 'team' }).click();
    await untilText(region('Members'), 'team-coder-1');

    await apply('broken');
    await untilText(header, 'Halted');
    await untilText(region('Rollout'), /1 of 3.*1 → 2/s);
    await visit.shot('stack-halted');
    await button('Continue').click();
    await eventually(async () => {
      const commits = await installation.commitsOf('stack', ref('team'));
      const types = commits.flatMap(({ events }) => events.map(({ type }) => type));
      expect(types.join()).toMatch(/StackContinued.*StackHalted/);
    });
    await button('Roll back to revision 1').click();
    await untilText(dialog(), 'No step is needed');
    await confirm('Roll back');
    await untilText(header, 'Ready');
  });

  it('scales, resumes, suspends and deletes that stack, and changes nothing without showing the steps', async () => {
    const { page } = visit;
    const states = () =>
      Promise.all(['team-planner-0', 'team-coder-0'].map((name) => installation.stateOf(name)));
    await visit.open('/stacks/test/team');
    await button('Scale coder').click();
    await untilText(dialog(), 'No step is needed');
    await page.getByLabel('Replicas').fill('1');
    await untilText(dialog(), 'Delete actor team-coder-1');
    await visit.shot('stack-scale');
    await confirm('Scale');
    await link('team-coder-1').waitFor({ state: 'detached' });

    await button('Resume').click();
    await page.getByText('Resumed team').waitFor();
    expect(await states()).toEqual(['RUNNING', 'RUNNING']);
    await untilText(region('Members'), /Running.*Running/s);
    await visit.shot('stack');
    await button('Suspend').click();
    await page.getByText('Suspended team').waitFor();
    expect(await states()).toEqual(['SUSPENDED', 'SUSPENDED']);

    await button('Roll back to revision 3').click();
    await untilText(dialog(), 'Create actor team-coder-1');
    await confirm('Roll back');
    await link('team-coder-1').waitFor();

    await page.route(/DeleteStack/, (route) => route.fulfill({ status: 500 }), { times: 1 });
    await button('Delete').click();
    await dialog().getByRole('alert').waitFor();
    expect(await dialog().getByRole('button', { name: 'Delete' }).isDisabled()).toBe(true);
    await confirm('Cancel');
    await button('Delete').click();
    await untilText(dialog(), /Delete actor team-coder-0.*Delete actor team-planner-0/s);
    await visit.shot('stack-delete');
    await confirm('Delete');
    await page.getByText('No stacks yet').waitFor();
  });

  it('deletes a template, and tells of a failure that comes after the dialog was closed', async () => {
    await visit.open('/templates/test/broken');
    await visit.page.route(
      /DeleteActorTemplate/,
      async (route) => {
        await confirm('Close');
        await route.abort();
      },
      { times: 1 },
    );
    await button('Delete').click();
    await confirm('Delete');
    await untilText(visit.page.locator('.toasts'), /does not answer/);
    await button('Delete').click();
    await confirm('Delete');
    await row('workbench').waitFor();
    await row('broken').waitFor({ state: 'detached' });
  });
}
