// When descriptors stop being ready in the same epoll_wait, gVisor leaves their watches linked to each other. One that
// is dropped later is thus saved too, and a restore queues every watch that it loads. The program then hears without
// end that the number of a closed descriptor has hung up: it spins, and cuts the next connection that has that number.
// A watch that says it is queued already is left alone, so each dropped one is made to say so.
import { closeSync, openSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { pacer } from '#file-trees';
import { chunkHeadBytes, StateFile, UnknownLayout } from './state-file.js';
import { passMap, passOver, Tag } from './state-objects.js';

const watchType = 'pkg/sentry/vfs.epollInterest';
const keyType = 'pkg/sentry/vfs.epollInterestKey';
/** The graph of the CPU's features comes before the kernel's. */
const graphsToRead = 2;

/** A watch's `ready` field that is false: where its chunk lies, and the tag of the field after it. */
type Flag = { at: number; nextTag: Tag };
type Type = { name: string; fields: string[] };

function readFlag(file: StateFile, { fields }: Type): Flag | undefined {
  if (file.number() !== Tag.fields || file.number() !== fields.length) throw new UnknownLayout();
  let [flag, falseAt]: [Flag?, number?] = [];
  for (const field of fields) {
    const at = file.nextChunk;
    const tag = file.number();
    if (falseAt !== undefined && file.nextChunk === falseAt + 2 * (chunkHeadBytes + 1))
      flag = { at: falseAt, nextTag: tag };
    falseAt = field === 'ready' && tag === Tag.nil ? at : undefined;
    passOver(file, tag);
  }
  return flag;
}

/** A graph is its count of objects, its types, and each object after its id. */
async function droppedIn(file: StateFile): Promise<Flag[]> {
  const types: (Type | undefined)[] = [undefined];
  const flags = new Map<number, Flag | undefined>();
  const watched = new Set<number>();
  const pace = pacer();
  for (let left = file.count(); left > 0; ) {
    if (file.number() === Tag.type) {
      types.push({ name: file.name(), fields: file.names() });
      continue;
    }
    const [id, tag] = [file.number(), file.number()];
    if (tag === Tag.map) passMap(file, (key, value) => types[key]?.name === keyType && watched.add(value));
    else if (tag !== Tag.struct) passOver(file, tag);
    else {
      const type = types[file.number()];
      if (type?.name === watchType) flags.set(id, readFlag(file, type));
      else passOver(file, file.number());
    }
    if (--left % 256 === 0) await pace();
  }
  return [...flags].flatMap(([id, flag]) => (flag && !watched.has(id) ? flag : []));
}

/** Two chunks of a byte each become one of the same size, with a padded tag. */
const raised = ({ nextTag }: Flag): Buffer =>
  Buffer.from([0, 0, 0, 6, Tag.bool | 0x80, 0x80, 0x80, 0, 1, nextTag]);

/** Mends a checkpoint in place. One whose layout is not that of runsc 20240729 is left as it is. */
export async function silenceDroppedWatches(checkpoint: string): Promise<void> {
  const fd = openSync(join(checkpoint, 'checkpoint.img'), 'r+');
  try {
    const file = new StateFile(fd);
    const flags: Flag[] = [];
    for (let graph = 0; graph < graphsToRead; graph++) flags.push(...(await droppedIn(file)));
    for (const flag of flags) writeSync(fd, raised(flag), 0, undefined, flag.at);
  } catch (error) {
    if (!(error instanceof UnknownLayout)) throw error;
  } finally {
    closeSync(fd);
  }
}
