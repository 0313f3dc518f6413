import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fromJson } from '@bufbuild/protobuf';
import { parse } from 'yaml';
import { hasCode, messageOf, TorporError } from '#errors';
import { packImage } from '#images';
import {
  ActorTemplateSchema,
  awaitGoldenBuild,
  type Connection,
  connect,
  grpcEndpointOf,
  type TorporClient,
  uploadImage,
} from '#sdk';
import { packageRoot } from '#toolchain';
import { remark } from '../output/terminal.js';

const counter = { atespace: 'demo', name: 'counter' };
const goldenWaitMs = 60_000;

async function exists(get: Promise<unknown>): Promise<boolean> {
  try {
    await get;
    return true;
  } catch (error) {
    if (hasCode(error, 'NOT_FOUND')) return false;
    throw error;
  }
}

async function createTemplate(client: TorporClient, scratch: string): Promise<void> {
  remark('Packing the demo');
  const directory = join(packageRoot(), 'examples/counter');
  try {
    // This very Node, which need not be on the PATH.
    const image = await packImage({ directory, programs: [process.execPath], scratch });
    await uploadImage(client, image);
    const { kind: _, ...fields } = parse(await readFile(join(directory, 'template.yaml'), 'utf8'));
    const actorTemplate = fromJson(ActorTemplateSchema, fields);
    for (const container of actorTemplate.containers) container.image = image.reference;
    await client.control.createActorTemplate({ actorTemplate });
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function createWhatIsMissing(client: TorporClient, scratch: string): Promise<void> {
  const { control } = client;
  const atespace = { name: counter.atespace };
  if (!(await exists(control.getAtespace({ atespace })))) {
    await control.createAtespace({ atespace: { metadata: atespace } });
  }
  if (!(await exists(control.getActorTemplate({ actorTemplate: counter })))) {
    await createTemplate(client, scratch);
    // If this fails or takes too long, the actor simply boots afresh.
    await awaitGoldenBuild(client, counter, goldenWaitMs);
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
