import { pause } from '#concurrency';
import type { Lab } from '#lab';
import { snapshotsRoot } from '#protocol';
import type { TorporClient } from '#sdk';
import { type Operations, type Order, probeTemplate } from '../clients/operations.js';
import type { Ending, Rest } from '../history/records.js';
import { leftoversOn } from './machine.js';
import { storedKeys } from './rest.js';

type Setting = { lab: Lab; api: TorporClient; operations: Operations; slots: number; boundMs: number };

const attemptLimit = 5;
const lookIntervalMs = 500;

/** Uses each actor, tag and slot one last time, deletes everything, and looks for what remains. */
export async function windUp(setting: Setting, { actors, tags }: Rest): Promise<Ending> {
  const { api, operations, slots } = setting;
  // A connection that a fault broke may show it only now.
  async function insist(order: Order): Promise<boolean> {
    for (let attempt = 0; attempt < attemptLimit; attempt++) {
      if ((await operations.perform(order)).outcome === 'ok') return true;
      await pause(1000);
    }
    return false;
  }
  async function readAndDelete(name: string): Promise<void> {
    await insist({ verb: 'call', name });
    await insist({ verb: 'delete', name });
  }

  // First, so that data which is needed but not held goes missing now.
  await insist({ verb: 'collect', name: '' });
  // The running ones make room for the others.
  for (const { name } of actors.filter(({ state }) => state === 'RUNNING')) await readAndDelete(name);
  for (const { name, state } of actors.filter(({ state }) => state !== 'RUNNING')) {
    if (state === 'CRASHED') await insist({ verb: 'revert', name });
    await readAndDelete(name);
  }
  for (const { name: source } of tags) {
    const name = `of-${source}`;
    if (await insist({ verb: 'clone', name, source })) await readAndDelete(name);
    await insist({ verb: 'untag', name: source });
  }

  const fillers = Array.from({ length: slots }, (_, index) => `filler-${index}`);
  const resumed = await Promise.all(
    fillers.map(async (name) => (await insist({ verb: 'create', name })) && insist({ verb: 'resume', name })),
  );
  await Promise.all(fillers.map((name) => insist({ verb: 'delete', name })));
  await api.control.deleteActorTemplate({ actorTemplate: probeTemplate });
  return {
    type: 'ending',
    slots,
    slotsFilled: resumed.filter(Boolean).length,
    leftovers: await awaitEmptiness(setting),
  };
}

async function awaitEmptiness({ lab, api, boundMs }: Setting): Promise<Ending['leftovers']> {
  for (const deadline = Date.now() + boundMs; ; await pause(lookIntervalMs)) {
    await api.storage.collectGarbage({});
    const leftovers = { ...leftoversOn(lab.workers), objects: await storedKeys(lab, snapshotsRoot) };
    if (Object.values(leftovers).flat().length === 0 || Date.now() > deadline) return leftovers;
  }
}
