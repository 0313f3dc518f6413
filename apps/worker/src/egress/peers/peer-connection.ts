import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { keyField, keyOfRequest, peerHttpPort } from '#egress';
import { TorporError } from '#errors';
import { valuesOf } from '#http-fields';
import type { Endpoint } from '#sandbox';
import { passThrough, serveConnection } from '../proxy/connection.js';
import type { Gate } from '../proxy/gate.js';
import { SandboxEnd } from '../proxy/sandbox-end.js';

export type PeerDialler = (key: string | undefined, signal: AbortSignal) => Promise<Duplex>;

/** No egress rule concerns a peer, since a router judges that. The actor's bounds and its worker's lease still hold. */
const towardsPeer = (gate: Gate, dial: PeerDialler): Gate => ({
  dialsPerRequest: true,
  get isOpen(): boolean {
    return gate.isOpen;
  },
  opened: () => gate.opened(),
  protocolFor: async () => 'tls_passthrough',
  admit: (protocol) => gate.admit(protocol, []),
  credentialsFor: async () => [],
  certificateFor: (destination) => gate.certificateFor(destination),
  dial: async (_destination, { signal }, request) => {
    const key = request && keyOfRequest(valuesOf(request.fields, keyField).join(', '), request.path);
    // It has as much of a socket's manners as the proxy needs.
    return (await dial(key, signal)) as Socket;
  },
  heard: () => gate.heard(),
  refused: (error, destination) => gate.refused(error, destination),
});

/** Serves a connection that a program made to another member of its stack. Never rejects. */
export async function servePeerConnection(
  stream: Duplex,
  { address, port }: Endpoint,
  actorGate: Gate,
  dial: PeerDialler,
): Promise<void> {
  const gate = towardsPeer(actorGate, dial);
  if (port === peerHttpPort) return serveConnection(stream, port, gate);
  const inside = new SandboxEnd(stream);
  const destination = { hostname: address, port };
  try {
    await passThrough(inside, destination, gate);
  } catch (error) {
    if (error instanceof TorporError) gate.refused(error, destination);
    inside.destroy();
  }
}
