import { runTorpor } from '#lab';
import { timed } from '../measure.js';
import type { Case } from './case.js';

async function secondsToReady(data: string): Promise<number> {
  const [milliseconds, torpor] = await timed(() => runTorpor({ data }));
  await torpor.stop();
  return milliseconds / 1000;
}

export const start: Case = {
  name: 'start',
  about: 'The time from `torpor up` to ready, with its demo',
  runs: 'unless quick',
  async run({ quick, directory }) {
    const [first, later]: [number[], number[]] = [[], []];
    for (let round = 0; round < (quick ? 1 : 3); round++) {
      const data = directory();
      first.push(await secondsToReady(data));
      later.push(await secondsToReady(data));
    }
    return [
      { title: '`torpor up` to ready, new data directory', unit: 's', samples: first },
      { title: '`torpor up` to ready, again', unit: 's', samples: later },
    ];
  },
};
