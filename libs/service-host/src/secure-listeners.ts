import { createServer, type RequestListener, type Server, type ServerOptions } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '#errors';
import { loggerFor } from '#telemetry';
import { allListenersUseTls, optionalClientCertificates, readServerPems, type ServerPems } from '#tls';

const rereadIntervalMs = 2000;
const log = loggerFor('tls');

const followers = new Set<(pems: ServerPems) => void>();
let current: ServerPems | undefined;

/** Files that are unusable, as they are halfway through a renewal, leave the last certificate in use. */
function watchFiles(): void {
  let lastFault = '';
  let faults = 0;
  setInterval(() => {
    try {
      const pems = readServerPems();
      lastFault = '';
      if (isDeepStrictEqual(pems, current)) return;
      current = pems;
      for (const follower of followers) follower(pems);
      log.info('New connections get the renewed TLS files');
    } catch (error) {
      faults = messageOf(error) === lastFault ? faults + 1 : 1;
      lastFault = messageOf(error);
      if (faults === 2) log.warn(`The former TLS files stay in use. ${lastFault}`);
    }
  }, rereadIntervalMs).unref();
}

/** The certificate of this process's listeners. */
export function serverPems(): ServerPems {
  if (!current) {
    current = readServerPems();
    watchFiles();
  }
  return current;
}

/** Calls back whenever the files have changed. Gives a way to stop. */
export function onRenewal(follower: (pems: ServerPems) => void): () => void {
  followers.add(follower);
  return () => followers.delete(follower);
}

/** An HTTP/1 server, with TLS if the operator has asked for that. */
export function createWebServer(
  { identifiesClients, ...given }: ServerOptions & { identifiesClients?: boolean },
  serve: RequestListener,
): Server {
  // So that a quiet stream ends when its caller's machine is gone.
  const options = { keepAlive: true, keepAliveInitialDelay: 60_000, ...given };
  if (!allListenersUseTls()) return createServer(options, serve);
  const pems = serverPems();
  const server = createSecureServer(
    { ...options, ...pems, ...(identifiesClients && optionalClientCertificates(pems)) },
    serve,
  );
  return server.once(
    'close',
    onRenewal((renewed) => server.setSecureContext(renewed)),
  );
}
