import { randomBytes } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { pause } from '#concurrency';
import { hasCode, hasReason, messageOf, TorporError } from '#errors';
import { listWorkers, Torpor, WorkerState } from '#sdk';
import { badInput } from '../bad-input.js';
import { run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { counted, plainText } from '../live/lines.js';
import { hasScreen, onScreen } from '../live/screen.js';
import { remark, write } from '../output/terminal.js';
import { stopSignal } from '../stop-signal.js';
import { createCounterTemplate } from './counter-template.js';
import { Swarm } from './swarm.js';
import { callers, follow } from './traffic.js';
import { demoView, progressLine, summary } from './view.js';

type DemoFlags = Flags & { actors?: number; callers: number; duration: number; ingress?: string };

const template = 'counter';
const progressMs = 2000;
const cleanUpMs = 120_000;

const failure = (reason: string, message: string): TorporError =>
  new TorporError({ code: 'FAILED_PRECONDITION', reason, message });

async function planSwarm({ api }: Torpor, size?: number): Promise<Swarm> {
  const slots = new Map<string, number>();
  for await (const { metadata, status } of listWorkers(api))
    if (metadata && status?.state === WorkerState.ACTIVE && status.capacity?.actors)
      slots.set(metadata.name, status.capacity.actors);
  const all = [...slots.values()].reduce((sum, count) => sum + count, 0);
  if (all === 0)
    throw failure('DEMO_NEEDS_WORKER', 'The demo needs a worker, and none is active. See "torpor status".');
  return new Swarm(size ?? Math.min(200, Math.max(20, 5 * all)), slots);
}

/** Before anything is made: the router answers 404 for an actor that does not exist yet, and says why. */
async function checkIngress(torpor: Torpor): Promise<void> {
  const advice = 'Give the http(s) URL of the router with --ingress.';
  const response = await torpor
    .actor(template)
    .fetch('/', { signal: AbortSignal.timeout(30_000) })
    .catch((error: unknown) => {
      if (hasCode(error, 'CANCELLED')) throw badInput(`The router does not answer. ${advice}`);
      throw hasReason(error, 'INGRESS_UNKNOWN') ? badInput(advice) : error;
    });
  const text = (await response.text()).trim();
  if (!response.headers.has('torpor-reason'))
    throw badInput(`What answers at that URL is not Torpor's router. ${advice}`);
  if (response.status !== 404) throw failure('DEMO_FAILED', `The router answers ${response.status}: ${text}`);
}

async function populate(
  torpor: Torpor,
  atespace: string,
  { members }: Swarm,
  signal: AbortSignal,
): Promise<void> {
  remark('Packing the counter, and booting it once');
  const metadata = { atespace, name: template };
  const scratch = await mkdtemp(join(tmpdir(), 'torpor-demo-'));
  await createCounterTemplate(torpor.api, metadata, { scratch, imageOwner: atespace, signal });
  // So that they also sleep where slots are plenty.
  await torpor.api.settings.applyTemplateSettings({ settings: { metadata, idle: { suspendAfter: '10s' } } });
  remark(`Creating ${counted(members.length, 'actor')}`);
  const limit = pLimit(8);
  const created = Promise.all(
    members.map(({ name }) => limit(() => torpor.actors.create(name, { template, signal }))),
  );
  await created.finally(() => limit.clearQueue());
}

/** Runs the traffic until the time is up, the signal aborts, or the output has no reader. */
async function show(torpor: Torpor, swarm: Swarm, flags: DemoFlags, stop: AbortSignal): Promise<void> {
  const start = performance.now();
  const seconds = (): number => Math.round((performance.now() - start) / 1000);
  const ended = new AbortController();
  setMaxListeners(0, ended.signal);
  async function printProgress(): Promise<void> {
    do await pause(progressMs, ended.signal);
    while (await write(plainText([progressLine(swarm, seconds())])));
  }
  const traffic = (...more: Promise<void>[]): Promise<void> =>
    Promise.race([
      pause(flags.duration, ended.signal),
      new Promise<void>((resolve) =>
        stop.aborted ? resolve() : stop.addEventListener('abort', () => resolve()),
      ),
      follow(torpor, swarm, ended.signal),
      ...callers(torpor, swarm, flags.callers, ended.signal),
      ...more,
    ]).finally(() => ended.abort());
  const secondsLeft = (): number => Math.max(0, Math.round(flags.duration / 1000) - seconds());
  if (hasScreen()) await onScreen((size) => demoView(swarm, secondsLeft(), size), traffic);
  else await traffic(printProgress());
  const isRead = await write(plainText(summary(swarm, seconds())));
  if (isRead && !stop.aborted && swarm.totals.answers === 0 && !swarm.lastFault)
    throw failure('DEMO_FAILED', 'No actor answered in time. Raise --duration, or see "torpor status".');
}

async function cleanUp({ api }: Torpor, name: string): Promise<void> {
  remark(`Deleting the atespace ${name}`);
  try {
    await api.purge.purgeAtespace({ atespace: { name } }, { timeoutMs: cleanUpMs });
  } catch (error) {
    if (hasCode(error, 'NOT_FOUND')) return;
    remark(`It may be left: ${messageOf(error)} Delete it with "torpor purge atespace ${name}".`);
    process.exitCode = 1;
  }
}

async function perform(torpor: Torpor, atespace: string, flags: DemoFlags): Promise<void> {
  const swarm = await planSwarm(torpor, flags.actors);
  await checkIngress(torpor);
  const stop = stopSignal();
  setMaxListeners(0, stop);
  await torpor.api.control.createAtespace({ atespace: { metadata: { name: atespace } } });
  remark(`Created the atespace ${atespace}`);
  try {
    await populate(torpor, atespace, swarm, stop);
    await show(torpor, swarm, flags, stop);
  } catch (error) {
    if (!stop.aborted) throw error;
  } finally {
    await cleanUp(torpor, atespace);
  }
  if (swarm.lastFault)
    throw failure('DEMO_FAILED', `Not every request went well. The last that did not: ${swarm.lastFault}`);
}

export const demo = run<DemoFlags>(async (session) => {
  if (session.format) throw badInput(`"demo" is for people, and prints no ${session.format}.`);
  const atespace = `swarm-${randomBytes(4).toString('hex')}`;
  const torpor = new Torpor({ ...session.connectOptions(), atespace, ingress: session.flags.ingress });
  try {
    await perform(torpor, atespace, session.flags);
  } finally {
    torpor.close();
  }
});
