import { atespace, eventually } from '#test-harness';
import { type ConsoleVisit, untilText } from './visit.js';

export function signingIn(visit: ConsoleVisit) {
  const { installation } = visit;
  const heading = (name: string, page = visit.page) =>
    page.getByRole('heading', { name, level: 1 }).waitFor();

  it('signs in once by the link of "torpor up", and puts the token in no address', async () => {
    const { token } = installation.torpor.connection();
    const link = String(/\S+#code=\w+/.exec(installation.torpor.output()));
    await visit.begin();
    const tab = await visit.page.context().newPage();
    const sent = [link];
    tab.on('request', (request) => sent.push(request.url(), request.headers().referer ?? ''));
    await tab.goto(link);
    await heading('Fleet', tab);
    expect(tab.url()).toBe(`${visit.origin}/console/`);
    expect(sent.join()).not.toContain(token);

    await visit.page.goto(visit.origin);
    await heading('Fleet');
    await tab.getByRole('button', { name: 'Sign out' }).click();
    await heading('Sign in to Torpor');
    await tab.close();

    await visit.page.goto(link);
    await untilText(visit.page.getByRole('alert'), /has been used/);
    await visit.shot('sign-in');
    await visit.page.goto((await installation.torpor.cli('console')).stdout.trim());
    await heading('Fleet');
  });

  it('shows a tenant what its token allows, until that is revoked', async () => {
    const { access } = installation.api;
    await access.createUser({
      user: { metadata: { name: 'tenant' }, policies: [{ policy: 'readonly', atespace }] },
    });
    const { secret, token } = await access.createToken({ user: 'tenant' });
    await installation.createActor('guarded');
    await visit.begin();
    await visit.open('/');
    const { page } = visit;
    for (const [typed, refusal] of [
      ['“quoted”', /not a token/],
      ['torpor_no_such', /revoked/],
    ]) {
      await page.getByLabel('Token').fill(typed);
      await page.keyboard.press('Enter');
      await untilText(page.getByRole('alert'), refusal);
    }
    await page.getByLabel('Token').fill(` ${secret} `);
    await page.getByRole('button', { name: 'Sign in' }).click();
    await untilText(page.getByRole('region', { name: 'Workers' }), /You may not see this/);
    await untilText(page.getByRole('status', { name: 'Event stream' }), 'Live');
    await visit.shot('fleet-of-tenant');

    await page.getByRole('link', { name: 'Actors' }).click();
    await page.getByRole('button', { name: 'Resume test/guarded' }).click();
    await page.getByText(/lacks "update"/).waitFor();
    expect(await installation.stateOf('guarded')).toBe('SUSPENDED');

    await access.revokeToken({ name: token.metadata.name });
    await heading('Sign in to Torpor');
    expect(await page.evaluate('sessionStorage.length')).toBe(0);
  });

  it('keeps current for a user who may watch only some of what it reads, and says what is denied', async () => {
    const { page, button, link, region } = visit;
    const { access } = installation.api;
    const rules = [
      { resource: 'actor', verbs: ['get', 'list'] },
      { resource: 'tag', verbs: ['watch'] },
    ];
    await access.createPolicy({ policy: { metadata: { name: 'glance' }, rules } });
    await access.createUser({
      user: { metadata: { name: 'guest' }, policies: [{ policy: 'glance', atespace }] },
    });
    await installation.createActor('seen');
    await visit.begin((await access.createToken({ user: 'guest' })).secret);
    await visit.open('/');
    await untilText(region('Activity'), /lacks "watch"/);
    await untilText(page.getByRole('status', { name: 'Event stream' }), 'Polling');
    for (const section of ['Stacks', 'Audit']) {
      await link(section).click();
      await heading(section);
      await untilText(page.getByRole('main'), /You may not see this/);
    }

    await link('Actors').click();
    await link('test/seen').waitFor();
    await installation.createActor('unannounced');
    await link('test/unannounced').click();
    await page.getByText('No points yet').waitFor();
    await visit.shot('actor-of-guest');
    await link('Logs').click();
    await page.getByText(/lacks "logs"/).waitFor();
    await link('Terminal').click();
    await button('Open a shell').click();
    await page.getByText(/lacks "exec"/).waitFor();
    await visit.shot('terminal-of-guest');
  });

  it('enforces its policy, and serves no actor', async () => {
    await visit.begin();
    await expect(visit.page.evaluate(`document.body.innerHTML = '<b>x</b>'`)).rejects.toThrow(/TrustedHTML/);
    const { ingress, token } = installation.torpor.connection();
    await expect(visit.page.evaluate(`fetch('${ingress}', { mode: 'no-cors' })`)).rejects.toThrow(
      /Failed to fetch/,
    );
    await eventually(() => expect(visit.faults.join()).toMatch(/connect-src/));
    await visit.open('/');
    visit.faults.length = 0;

    await installation.createActor('elsewhere');
    const headers = { 'ate-target-actor': 'test/elsewhere', 'torpor-token': token };
    expect(await (await fetch(visit.origin, { headers })).text()).toContain('<title>Torpor</title>');
    expect((await fetch(`${visit.origin}/request`, { headers })).status).toBe(404);
    expect(await installation.stateOf('elsewhere')).toBe('SUSPENDED');
  });
}
