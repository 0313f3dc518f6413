import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from './eventually.js';
import { processesNaming } from './host-processes.js';

/** The host's processes of one sandbox. */
export function runscProcessesOf(id: string) {
  const flag = `--root=runsc-${id}`;
  return processesNaming(flag).filter(({ args }) => args.includes(flag));
}

export async function killRunscProcess(id: string, name: 'runsc-sandbox' | 'runsc-gofer') {
  const find = () => runscProcessesOf(id).filter(({ args }) => args[0] === name);
  for (const { pid } of find()) process.kill(pid, 'SIGKILL');
  await eventually(() => expect(find()).toEqual([]));
}

/** The id of a spare that is ready, and not among the known ones. */
export const readySpare = (stateDirectory: string, known: string[] = []) =>
  eventually(() => {
    const [id = ''] = readdirSync(join(stateDirectory, 'spares')).filter((each) => !known.includes(each));
    expect(runscProcessesOf(id).flatMap(({ args }) => args)).toContain('restore');
    return id;
  });
