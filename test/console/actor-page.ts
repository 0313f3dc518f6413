import { eventually, ref, temporaryDirectory } from '#test-harness';
import { type ConsoleVisit, untilText } from './visit.js';

const markup = '<img src=x onerror=alert(1)><b>bold</b>';

export function actorPage(visit: ConsoleVisit) {
  const { installation, button, confirm, dialog, link: tab } = visit;
  const answer = () => visit.region('Answer');
  const markupInPage = () => visit.page.locator('main img, main b').count();
  /** Opens a dialog, and fills and submits it, by keyboard. */
  async function submit(opener: string, ...values: string[]) {
    await dialog().waitFor({ state: 'detached' });
    await button(opener).press('Enter');
    for (const [index, value] of values.entries()) {
      if (index > 0) await visit.page.keyboard.press('Tab');
      await visit.page.keyboard.type(value);
    }
    await visit.page.keyboard.press('Enter');
  }

  beforeEach(() => installation.deleteActors());

  it('checkpoints, rewinds, forks one and several, deletes a point, and says when an actor has gone', async () => {
    const { page } = visit;
    const timeline = page.getByRole('list', { name: 'Timeline' });
    await installation.createActor('alice');
    await visit.open('/actors/test/alice');
    await untilText(timeline, /Created/);
    await installation.count('alice');
    await untilText(timeline, /Resumed request/);
    await submit('Checkpoint', 'one', markup);
    await untilText(timeline, markup);
    expect(await markupInPage()).toBe(0);
    expect(await installation.count('alice')).toEqual({ memory: 2, file: 2 });

    await submit('Rewind to point 1', 'a mistake');
    await untilText(timeline, /Rewound to point 1, "a mistake"/);
    await dialog().waitFor({ state: 'detached' });
    expect(await installation.count('alice')).toEqual({ memory: 2, file: 2 });
    await visit.shot('actor-timeline');

    await submit('Fork from point 2', 'alice');
    await untilText(dialog().getByRole('alert'), /alice/);
    await visit.shot('fork');
    await page.getByLabel('Name').fill('bob');
    await page.keyboard.press('Enter');
    await untilText(timeline, /Forked from point 2 of alice/);
    expect(await installation.count('bob')).toEqual({ memory: 3, file: 3 });

    await installation.api.control.deleteActor({ actor: ref('bob'), anyState: true });
    await untilText(page.getByRole('main').getByRole('alert'), /Not found/);

    await page.goBack();
    await button('Delete point 2').click();
    await visit.shot('delete-point');
    await confirm('Delete');
    await button('Delete point 2').waitFor({ state: 'detached' });
    const { points } = await installation.api.timeline.listPoints({ actor: ref('alice') });
    expect(points.map(({ id }) => id)).toEqual(['1']);

    await submit('Fork now', 'twin', '2');
    await untilText(page.getByRole('table'), /test\/twin-1.*test\/twin-2/s);
    await visit.shot('forks');
    expect(await installation.count('twin-2')).toEqual({ memory: 3, file: 3 });
  });

  it('shows answers and output as text, follows the log past a break, and reverts a crash', async () => {
    const { page } = visit;
    const log = page.getByRole('log');
    await installation.createActor('loud');
    await visit.open('/actors/test/loud/logs');
    await page.getByText('No output').waitFor();
    await tab('Request').press('Enter');
    await page.getByLabel('Method').selectOption('POST');
    await page.getByLabel('Path').fill('echo?q=é ü');
    await page.getByLabel('Headers').fill('nonsense');
    await button('Send').click();
    await untilText(answer(), /not written NAME: VALUE/);
    await page.getByLabel('Headers').fill('x-note: hi');
    await page.getByLabel('Body').fill(`{"id":12345678901234567890,"html":"${markup}","none":[]}`);
    await page.getByLabel('Path').press('Enter');
    await untilText(answer(), `{\n  "id": 12345678901234567890,\n  "html": "${markup}",\n  "none": []\n}`);
    await untilText(answer(), /with its wake/);
    expect(await markupInPage()).toBe(0);
    await visit.shot('actor-request');

    await tab('Logs').click();
    await installation.run('loud', `(console.log('\\x1b[31m${markup}\\x1b[0m'), console.error('trouble'))`);
    await untilText(log, 'trouble');
    await untilText(log, markup);
    await page.evaluate('stop()');
    await installation.run('loud', `console.log('after the break')`);
    await untilText(log, 'after the break');
    expect((await log.locator('samp').allInnerTexts()).sort()).toEqual([
      markup,
      'after the break',
      'trouble',
    ]);
    await visit.shot('actor-logs');
    await page.getByLabel('Stream', { exact: true }).selectOption('stderr');
    await eventually(async () => expect(await log.locator('samp').allInnerTexts()).toEqual(['trouble']));

    await installation.call('loud', { path: '/exit' });
    await untilText(log, 'giving up on purpose');
    await button('Revert').click();
    await visit.shot('actor-crashed');
    await confirm('Revert');
    await installation.untilState('loud', 'SUSPENDED');
  });

  it('runs a shell that outlasts another tab and a sleep, and ends with the page', async () => {
    const { page } = visit;
    const { control, exec } = installation.api;
    const screen = page.locator('.xterm-rows');
    const status = page.getByRole('main').getByRole('status');
    const enter = (line: string) => page.keyboard.type(`${line}\n`);
    const image = await installation.pack(temporaryDirectory(), ['sh', 'stty']);
    await installation.readyTemplate(
      'shell',
      {},
      { image, command: ['torpor-idle'], wakeupProbe: undefined },
    );
    await installation.createActor('box', 'shell');
    await visit.open('/actors/test/box/terminal');
    await button('Open a shell').waitFor();
    expect(await installation.stateOf('box')).toBe('SUSPENDED');
    await button('Open a shell').press('Enter');
    await untilText(status, 'Connected');
    await enter(`kept=$((6 * 7)); printf '\\033[32m%s\\033[0m\\n' "is $kept é"; echo size $(stty size)`);
    await untilText(screen, /is 42 é.*size \d+ 1\d\d/s);
    await page.keyboard.press('Control+]');
    await untilText(page.locator(':focus'), 'Close');
    await visit.shot('actor-terminal');

    await tab('Timeline').click();
    const wide = page.viewportSize();
    await page.setViewportSize({ ...wide, width: 900 });
    await tab('Terminal').click();
    await control.suspendActor({ actor: ref('box') });
    await button('Wake it and go on').click();
    await untilText(status, 'Connected');
    await enter('echo still $kept at $(stty size)');
    await untilText(screen, /still 42 at \d+ \d\d\b/);
    expect((await screen.innerText()).match(/is 42/g)).toHaveLength(1);
    await page.setViewportSize(wide);

    await page.evaluate('stop()');
    await exec.writeCommand({
      actor: ref('box'),
      id: (await exec.listCommands({ actor: ref('box') })).commands[0].id,
      stdin: Buffer.from('echo again $kept\n'),
    });
    await untilText(screen, 'again 42');

    await tab('Audit').click();
    await eventually(async () => {
      const { commands } = await exec.listCommands({ actor: ref('box') });
      expect(commands.filter(({ exit }) => !exit)).toEqual([]);
    });
  });
}
