import type { Answer } from '../http-call.js';
import { type Call, Load, type LoadKind } from '../load.js';
import { timed } from '../measure.js';
import { ref, type Site } from '../site.js';

/** A copy of the program with a large state, under Torpor or bare. `sleep` gives the time that it took. */
export type Loaded = { load: Load; count(): Promise<Answer>; sleep(): Promise<number> };

export async function loaded(
  { call, sleep }: { call: Call; sleep(): Promise<number> },
  kind: LoadKind,
  size: number,
): Promise<Loaded> {
  const load = new Load(kind, call);
  await load.fill(size);
  let expected = 0;
  async function count(): Promise<Answer> {
    const answer = await call('/count');
    if (answer.value !== ++expected)
      throw new Error(`Request ${expected} was answered with ${answer.value}.`);
    return answer;
  }
  return { load, count, sleep };
}

/** Of the template "actor". */
export async function loadedActor(site: Site, name: string, kind: LoadKind, size: number): Promise<Loaded> {
  await site.createActor(name, 'actor');
  const sleep = async (): Promise<number> =>
    (await timed(() => site.api.control.suspendActor({ actor: ref(name) })))[0];
  return loaded({ call: (path) => site.call(name, path), sleep }, kind, size);
}

export const deleteActor = (site: Site, name: string): Promise<unknown> =>
  site.api.control.deleteActor({ actor: ref(name), anyState: true });
