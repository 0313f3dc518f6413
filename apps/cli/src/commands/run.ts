import type { Command } from 'commander';
import { badInput } from '../bad-input.js';
import type { Kind, Ref, Resource } from '../kinds/kind.js';
import { documentOf, printDocument, printTable } from '../output/resources.js';
import { remark } from '../output/terminal.js';
import { targetOf } from './names.js';
import { type Flags, Session } from './session.js';

/** Commander passes a command's arguments, then its options, then the command. */
export type Action = (...args: unknown[]) => Promise<void>;

export function run<Of extends Flags>(work: (session: Session<Of>, args: string[]) => Promise<void>): Action {
  return async (...args) => {
    const command = args.at(-1) as Command;
    const session = await Session.open(command.optsWithGlobals<Of>());
    try {
      await work(session, command.processedArgs.flat());
    } finally {
      await session.close();
    }
  };
}

/** Acts on each resource that the arguments name, in order, and stops at the first failure. */
export function eachNamed<Of extends Flags>(
  kind: Kind,
  outcome: string,
  act: (session: Session<Of>, ref: Ref) => Promise<Resource | undefined>,
): Action {
  return run<Of>(async (session, names) => {
    const refs = names.map((name) => targetOf(kind, name, session.flags.atespace));
    for (const ref of refs) await session.report(kind, ref, outcome, await act(session, ref));
  });
}

async function* named<R extends Resource>(
  session: Session,
  kind: Kind<R>,
  names: string[],
): AsyncGenerator<R> {
  for (const ref of names.map((name) => targetOf(kind, name, session.flags.atespace))) {
    const resource = await (session.flags.wait && kind.wait
      ? kind.wait(session, ref)
      : kind.get(session.client, ref));
    if (resource) yield resource;
  }
}

async function* listed<R extends Resource>(session: Session, kind: Kind<R>): AsyncGenerator<R> {
  const { atespace, allAtespaces, wait } = session.flags;
  if (wait) throw badInput(`Name the ${kind.noun} to wait for.`);
  if (kind.scoped && !atespace && !allAtespaces) {
    throw badInput(`Say which ${kind.noun}s to list: -a ATESPACE, or -A for those of every atespace.`);
  }
  if (kind.list) yield* kind.list.items(session.client, session.flags);
}

/** Prints the named resources, or lists them if none is named. */
export function getResources<R extends Resource>(kind: Kind<R>, columns: Kind<R>['columns']): Action {
  return run(async (session, names) => {
    const resources: R[] = [];
    for await (const resource of names.length > 0 ? named(session, kind, names) : listed(session, kind)) {
      resources.push(resource);
    }
    if (session.format) {
      const documents = resources.map((resource) => documentOf(kind, resource));
      const single = names.length === 1 ? documents[0] : undefined;
      await printDocument(single ?? { [kind.list?.key ?? 'items']: documents }, session.format);
    } else if (resources.length > 0) printTable(kind, resources, columns);
    else remark(`No ${kind.plural ?? `${kind.noun}s`} found.`);
  });
}
