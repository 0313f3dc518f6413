import { hasCode } from '#errors';
import {
  type Component,
  ComponentHealth,
  ComponentKind,
  type GetStatusResponse,
  GetStatusResponseSchema,
  readConnection,
} from '#sdk';
import { run } from '../commands/run.js';
import type { Session } from '../commands/session.js';
import { printMessage } from '../output/resources.js';
import { type Columns, formatTable } from '../output/table.js';
import { askProcesses } from './probes.js';

/** The gateway bounds its own waits well below this. */
const callLimitMs = 9000;

/** What a call needs before it reaches the status service. */
const neededForCalls = ['nats', 'api-gateway', 'identity'];

const columns: Columns<Component> = {
  KIND: ({ kind }) => ComponentKind[kind]?.toLowerCase(),
  NAME: ({ name }) => name,
  HEALTH: ({ health }) => ComponentHealth[health],
  READY: ({ kind, replicas }) =>
    kind === ComponentKind.SERVER
      ? undefined
      : `${replicas.filter(({ ready }) => ready).length}/${replicas.length}`,
  CAUSE: ({ cause }) => cause,
};

/** The API cannot tell of its own failure, so the processes of a local Torpor are also asked directly. */
async function findStatus({ client, flags, endpoint }: Session): Promise<GetStatusResponse> {
  const connection = endpoint ? undefined : readConnection(flags.data || undefined);
  const done = new AbortController();
  const told = client.status.getStatus(
    {},
    { timeoutMs: Math.min(flags.timeout, callLimitMs), signal: done.signal },
  );
  if (!connection) return told;

  const seen = askProcesses(connection, done.signal);
  const blocksCalls = ({ name, kind, health }: Component): boolean =>
    kind !== ComponentKind.WORKER && neededForCalls.includes(name) && health === ComponentHealth.DOWN;
  return Promise.race([seen.then((status) => (status.components.some(blocksCalls) ? status : told)), told])
    .catch(async (error: unknown) => {
      if (!hasCode(error, 'UNAVAILABLE', 'DEADLINE_EXCEEDED') || (await seen).healthy) throw error;
      return seen;
    })
    .finally(() => done.abort());
}

export const status = run(async (session) => {
  const found = await findStatus(session);
  if (session.format)
    await printMessage(GetStatusResponseSchema, found, session.format, { alwaysEmitImplicit: true });
  else process.stdout.write(formatTable(columns, found.components));
  if (!found.healthy) process.exitCode = 1;
});
