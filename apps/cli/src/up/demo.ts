import { join } from 'node:path';
import { hasCode, messageOf, TorporError } from '#errors';
import { type Connection, connect, grpcEndpointOf, type TorporClient } from '#sdk';
import { createCounterTemplate } from '../demo/counter-template.js';
import { remark } from '../output/terminal.js';

const counter = { atespace: 'demo', name: 'counter' };

async function exists(get: Promise<unknown>): Promise<boolean> {
  try {
    await get;
    return true;
  } catch (error) {
    if (hasCode(error, 'NOT_FOUND')) return false;
    throw error;
  }
}

async function createWhatIsMissing(client: TorporClient, scratch: string): Promise<void> {
  const { control } = client;
  const atespace = { name: counter.atespace };
  if (!(await exists(control.getAtespace({ atespace })))) {
    await control.createAtespace({ atespace: { metadata: atespace } });
  }
  if (!(await exists(control.getActorTemplate({ actorTemplate: counter })))) {
    remark('Packing the demo');
    await createCounterTemplate(client, counter, { scratch });
  }
  if (!(await exists(control.getActor({ actor: counter })))) {
    await control.createActor({ actor: { metadata: counter, actorTemplate: counter } });
  }
}

/** Makes sure of the actor demo/counter. One that exists is neither changed nor woken. */
export async function ensureDemo(connection: Connection, directory: string): Promise<void> {
  const { token, caFile } = connection;
  const client = connect({ endpoint: grpcEndpointOf(connection), token, caFile, timeoutMs: 120_000 });
  try {
    await createWhatIsMissing(client, join(directory, 'demo-image.partial'));
  } catch (cause) {
    const message = `Cannot create the demo (--no-demo leaves it out): ${messageOf(cause)}`;
    throw new TorporError({ code: 'FAILED_PRECONDITION', reason: 'DEMO_FAILED', message, cause });
  } finally {
    client.close();
  }
}
