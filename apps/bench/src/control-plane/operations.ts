import { randomInt } from 'node:crypto';
import { present } from '#domain';
import { timed } from '../measure.js';
import { atespace } from '../site.js';
import { expectThat, type Plane } from './plane.js';
import { seededName } from './seed-actors.js';

export const operationTitles = {
  get: 'Get of a random actor',
  list: 'A list page of 100, from anywhere in the first 100,000',
  create: 'Create',
  resume: 'Resume of a random actor on a stand-in worker',
};
export type Operation = keyof typeof operationTitles;
export const operations = Object.keys(operationTitles) as Operation[];

/** Each gives the milliseconds of one call through gRPC. */
export type Timers = Record<Operation, () => Promise<number>>;

const pageSize = 100;
const farthestPage = 100_000;

/** Tokens at even distances through the list. */
async function pageTokensOf({ site }: Plane, count: number): Promise<string[]> {
  const stride = Math.min(1000, count / 10);
  const tokens = [''];
  while (tokens.length * stride < Math.min(count, farthestPage)) {
    const page = await site.api.control.listActors({ atespace, pageSize: stride, pageToken: tokens.at(-1) });
    expectThat(page.actors.length === stride, 'a page is short');
    tokens.push(page.nextPageToken);
  }
  return tokens;
}

export async function timersFor(plane: Plane, count: number): Promise<Timers> {
  const anyActor = (): string => seededName(randomInt(count));
  const timeOf = async (work: () => Promise<unknown>): Promise<number> => (await timed(work))[0];
  const tokens = await pageTokensOf(plane, count);
  let created = 0;
  return {
    get: () => timeOf(() => plane.get(anyActor())),
    async list() {
      const request = { atespace, pageSize, pageToken: tokens[randomInt(tokens.length)] };
      const [milliseconds, { actors }] = await timed(() => plane.site.api.control.listActors(request));
      const names = actors.map(({ metadata }) => present(metadata).name);
      expectThat(
        new Set(names).size === pageSize && `${names}` === `${names.toSorted()}`,
        'a page is short or out of order',
      );
      return milliseconds;
    },
    create: () => timeOf(() => plane.create(`z-created-${created++}`)),
    async resume() {
      const name = anyActor();
      const milliseconds = await timeOf(() => plane.resume(name));
      await plane.suspend(name);
      return milliseconds;
    },
  };
}
