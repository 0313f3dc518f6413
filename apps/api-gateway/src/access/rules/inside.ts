import type { Verb } from '#access';
import type { Ref } from '#domain';
import { ExecService, FileService } from '#protocol';
import { firstMustName } from '../../inside/streamed-requests.js';
import { type Need, need, rulesFor, type ServiceRules } from '../rule.js';

/** Only a stream can get this far without an actor. */
const onActor =
  (verb: Verb) =>
  ({ actor }: { actor?: Ref }): Need => {
    if (!actor) throw firstMustName('the actor');
    return need(verb, 'actor', actor);
  };

const [exec, download, upload] = [onActor('exec'), onActor('download'), onActor('upload')];

/** None is a reading verb: each call wakes the actor, and its files and output may hold its secrets. */
export const insideRules: ServiceRules = new Map([
  ...rulesFor(ExecService, {
    exec,
    runCommand: exec,
    streamCommand: exec,
    startCommand: exec,
    listCommands: exec,
    attachCommand: exec,
    writeCommand: exec,
    resizeCommand: exec,
    signalCommand: exec,
  }),
  ...rulesFor(FileService, {
    statFile: download,
    listFiles: download,
    readFile: download,
    downloadFiles: download,
    writeFile: upload,
    removeFile: upload,
    uploadFiles: upload,
  }),
]);
