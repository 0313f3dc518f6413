import { exec } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { sandboxProcesses, startTorpor, type Torpor } from '#test-harness';

describe.each([
  ['one process', []],
  ['--split', ['--split']],
])('the first walk, with the services in %s', (_form, args) => {
  let torpor: Torpor;
  afterAll(() => torpor?.stop());

  async function curl() {
    const printed = /^ *(curl .*)$/m.exec(torpor.output())?.[1];
    return JSON.parse((await promisify(exec)(`${printed} --silent`)).stdout);
  }

  async function cli(...words: string[]) {
    const result = await torpor.cli(...words);
    expect(result).toMatchObject({ code: 0 });
    return result.stdout;
  }

  const workerOfCounter = async () =>
    JSON.parse(await cli('get', 'actor', 'demo/counter', '-o', 'json')).status.workerAssignment.worker.name;

  it('counts on through a suspend, a move to the other worker and a restart', async () => {
    torpor = await startTorpor({ args });
    const { pids } = torpor.connection();
    expect(pids.router?.[0] === pids.scheduler?.[0]).toBe(args.length === 0);
    expect(await curl()).toEqual({ memory: 1, file: 1 });
    expect(await curl()).toEqual({ memory: 2, file: 2 });
    expect(sandboxProcesses(torpor.data)).not.toEqual([]);

    await cli('suspend', 'actor', 'demo/counter');
    expect(sandboxProcesses(torpor.data)).toEqual([]);
    expect(await curl()).toEqual({ memory: 3, file: 3 });

    const first = await workerOfCounter();
    await cli('drain', 'worker', first);
    await cli('suspend', 'actor', 'demo/counter');
    expect(await curl()).toEqual({ memory: 4, file: 4 });
    expect(await workerOfCounter()).not.toBe(first);

    expect(await torpor.stop()).toMatchObject({ code: 0 });
    expect(sandboxProcesses(torpor.data)).toEqual([]);
    expect(existsSync(join(torpor.data, 'connection.json'))).toBe(false);
    torpor = await startTorpor({ args, data: torpor.data });
    expect(await curl()).toEqual({ memory: 5, file: 5 });
  });
});
