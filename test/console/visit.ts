import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { type Browser, chromium, type Locator, type Page } from 'playwright-core';
import { eventually, type Installation } from '#test-harness';

/** Without these it calls its maker. */
const quietFlags = [
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-quic',
  '--disable-sync',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
];

const breach = /Content Security Policy|Trusted ?(Type|HTML|Script)/i;

/** A bound on a hang, not a measure of speed. */
const patienceMs = 60_000;

/** A real Chromium at the console of a real Torpor. */
export class ConsoleVisit {
  /** One for all tests, since a new one costs seconds. Each test begins with the root token. */
  page!: Page;
  /** Breaches of the policy, uncaught errors and requests to other origins. Any fails the test. */
  readonly faults: string[] = [];
  private browser!: Browser;

  constructor(readonly installation: Installation) {}

  get origin() {
    return this.installation.torpor.connection().http;
  }

  async launch() {
    const executablePath = spawnSync('sh', ['-c', 'command -v chromium']).stdout.toString().trim();
    this.browser = await chromium.launch({ executablePath, args: ['--disable-gpu', ...quietFlags] });
    const context = await this.browser.newContext({
      viewport: { width: 1360, height: 860 },
      reducedMotion: 'reduce',
    });
    context.setDefaultTimeout(patienceMs);
    context.on('weberror', (error) => this.faults.push(String(error.error().stack)));
    context.on('request', (request) => {
      if (!request.url().startsWith(`${this.origin}/`)) this.faults.push(request.url());
    });
    context.on('console', (message) => breach.test(message.text()) && this.faults.push(message.text()));
    this.page = await context.newPage();
    await this.open('/');
    await this.page.getByLabel('Token').waitFor();
  }

  close() {
    return this.browser?.close();
  }

  /** The next `open` has this token, or none, and nothing else that an earlier test left in the browser. */
  async begin(token?: string) {
    await this.page.unrouteAll();
    await this.page.emulateMedia({ colorScheme: 'light' });
    await this.page.evaluate((value) => {
      localStorage.clear();
      sessionStorage.clear();
      if (value) sessionStorage.setItem('torpor-token', value);
    }, token);
  }

  /** `path` is below /console. */
  async open(path: string) {
    await this.page.goto(`${this.origin}/console${path}`);
  }

  readonly button = (name: string) => this.page.getByRole('button', { name, exact: true });
  readonly link = (name: string) => this.page.getByRole('link', { name, exact: true });
  readonly region = (name: string) => this.page.getByRole('region', { name, exact: true });
  readonly row = (text: string) => this.page.getByRole('row').filter({ hasText: text });
  readonly dialog = () => this.page.getByRole('dialog');
  readonly confirm = (name: string) => this.dialog().getByRole('button', { name }).click();

  /** Saves NAME-dark.png and NAME-light.png in $TORPOR_SCREENSHOTS, if that is set. */
  async shot(name: string) {
    const directory = process.env.TORPOR_SCREENSHOTS;
    if (!directory) return;
    for (const colorScheme of ['dark', 'light'] as const) {
      await this.page.emulateMedia({ colorScheme });
      await this.page.screenshot({
        path: join(directory, `${name}-${colorScheme}.png`),
        animations: 'disabled',
      });
    }
  }
}

export const untilText = (locator: Locator, text: string | RegExp) =>
  eventually(async () => expect(await locator.innerText()).toMatch(text));

export function useConsole(installation: Installation) {
  const visit = new ConsoleVisit(installation);
  beforeAll(() => visit.launch());
  beforeEach(() => visit.begin(installation.torpor.connection().token));
  afterEach(() => expect(visit.faults.splice(0)).toEqual([]));
  afterAll(() => visit.close());
  return visit;
}
