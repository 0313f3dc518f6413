import { createSocket } from 'node:dgram';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { endsWithin } from '#concurrency';
import { hasCode, hasReason, messageOf, TorporError } from '#errors';
import { Bus, Nats, workerAddress } from '#messaging';
import { claimKey, openStore } from '#object-store';
import { MembershipService } from '#protocol';
import { readVariable } from '#service-host';
import { loggerFor } from '#telemetry';

const storeLimitMs = 5000;
const log = loggerFor('worker');

/** Connecting a UDP socket picks a route, and sends nothing. */
async function ownAddressTowards(server: string): Promise<string> {
  const { hostname, port } = new URL(`nats://${server}`);
  const { address, family } = await lookup(hostname.replace(/^\[|\]$/g, ''));
  const socket = createSocket(family === 6 ? 'udp6' : 'udp4');
  try {
    socket.connect(Number(port), address);
    await once(socket, 'connect');
    return socket.address().address;
  } finally {
    socket.close();
  }
}

async function logIdOf(nats: Nats): Promise<string> {
  const bus = new Bus(nats, workerAddress(readVariable('TORPOR_WORKER_NAME')));
  try {
    return (await bus.call(MembershipService.method.getLogId, {}, { patienceMs: 0, repeatable: true })).logId;
  } catch (cause) {
    const message = `The services do not answer through NATS at ${nats.connection.getServer()} (${messageOf(cause)}). Start them with \`torpor serve\`.`;
    throw new TorporError({ code: 'UNAVAILABLE', reason: 'LOG_UNAVAILABLE', message, cause });
  }
}

/** A worker with a store of its own would acknowledge snapshots that no other could read. */
async function requireSharedStore(logId: string): Promise<void> {
  const url = readVariable('TORPOR_STORE_URL');
  const wayOut = url.startsWith('file:')
    ? `Mount the services' store at ${new URL(url).pathname} on this machine, or give the whole cluster an s3:// store.`
    : 'Give it the bucket and prefix that the services have.';
  let claim: string;
  try {
    claim = await text(await openStore(url).get(claimKey));
  } catch (cause) {
    if (!hasReason(cause, 'OBJECT_NOT_FOUND')) throw cause;
    // It may be that tag-gc is just about to write it.
    const message = `TORPOR_STORE_URL is not the cluster's store: it lacks the object "${claimKey}". ${wayOut}`;
    throw new TorporError({ code: 'UNAVAILABLE', reason: 'STORE_NOT_SHARED', message, cause });
  }
  if (claim.trim() === logId) return;
  const message = `TORPOR_STORE_URL is the store of another installation. ${wayOut}`;
  throw new TorporError({ code: 'FAILED_PRECONDITION', reason: 'STORE_OF_ANOTHER_LOG', message });
}

/** A worker that has been in the cluster may have sandboxes to take back, which no outage must delay. */
async function checkStore(nats: Nats): Promise<void> {
  const check = logIdOf(nats).then(requireSharedStore);
  if (!existsSync(join(readVariable('TORPOR_WORKER_DIRECTORY'), 'id'))) return check;
  await endsWithin(check, storeLimitMs).catch((error: unknown) => {
    if (!hasCode(error, 'UNAVAILABLE') || hasReason(error, 'STORE_NOT_SHARED')) throw error;
    log.warn(`The worker starts without a check of its store: ${messageOf(error)}`);
  });
}

/** Makes sure that this machine sees the cluster's NATS and store, and finds its own address if none is given. */
export async function prepareToJoin(): Promise<void> {
  const nats = await Nats.fromEnvironment();
  try {
    process.env.TORPOR_WORKER_ADDRESS ||= await ownAddressTowards(nats.connection.getServer());
    await checkStore(nats);
  } finally {
    await nats.connection.close();
  }
}
