import { randomInt } from 'node:crypto';
import { timed } from '../measure.js';
import { expectThat, type Plane } from './plane.js';
import { seededName } from './seed-actors.js';

/** What the console asks for. Each goes through all actors, so neither can stay flat. */
export const searchTitles = {
  find: 'A search for a part of a name that one actor has',
  count: 'A count of all actors by state',
};

export type Search = keyof typeof searchTitles;

/** For an installation that has only its seeded actors, whose number is a power of ten. */
export const searchTimersFor = ({ site }: Plane, count: number): Record<Search, () => Promise<number>> => ({
  async find() {
    const name = seededName(randomInt(count / 10, count));
    const request = { filter: { nameContains: name.slice(3) }, pageSize: 25 };
    const [milliseconds, { actors }] = await timed(() => site.api.fleets.searchActors(request));
    expectThat(`${actors.map(({ metadata }) => metadata?.name)}` === name, `${name} was not the one match`);
    return milliseconds;
  },
  async count() {
    const request = { pageSize: 1, count: true };
    const [milliseconds, answer] = await timed(() => site.api.fleets.searchActors(request));
    expectThat(answer.count?.byState.SUSPENDED === count, `the count is not ${count}`);
    return milliseconds;
  },
});
