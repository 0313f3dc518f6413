import { Resolver } from 'node:dns/promises';
import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import * as tls from 'node:tls';
import { AddressRule } from './addresses.js';
import { addressRefused, explainedUpstream, upstreamFailed, upstreamSilent } from './dial-failures.js';
import type { Destination } from './matching.js';

/** With `alpn`, TLS is spoken and the server's certificate verified. */
export type DialOptions = { signal: AbortSignal; alpn?: 'http/1.1' | 'h2' };

export type DialerSettings = {
  allowedRanges: string[];
  /** Names that need no resolver. */
  hosts: [hostname: string, address: string][];
  /** Undefined for the machine's, and empty for none. */
  resolvers: string[] | undefined;
  /** PEM certificates that are trusted beside the public roots. */
  extraAuthorities: string[];
};

const connectLimitMs = 10_000;
const addressesTried = 3;

/** Connects to servers outside: to the very address that was judged. */
export class Dialer {
  private readonly rule: AddressRule;
  /** Not getaddrinfo, whose slow answers would hold the threads that read the worker's files. */
  private readonly resolver = new Resolver({ timeout: 2000, tries: 2 });
  private trust: tls.SecureContext | undefined;

  constructor(private readonly settings: DialerSettings) {
    this.rule = new AddressRule(settings.allowedRanges);
    if (settings.resolvers?.length) this.resolver.setServers(settings.resolvers);
  }

  /** The socket is destroyed when the signal aborts. */
  async dial(destination: Destination, { signal, alpn }: DialOptions): Promise<Socket> {
    const { hostname, port } = destination;
    const addresses = await this.resolve(hostname);
    const allowed = this.allowedOf(hostname, addresses);
    let failure: unknown;
    for (const host of allowed.slice(0, addressesTried)) {
      signal.throwIfAborted();
      const socket = alpn ? this.connectSecurely(host, destination, alpn) : connect({ host, port });
      const close = (): unknown => socket.destroy(new Error('The connection is no longer wanted.'));
      signal.addEventListener('abort', close);
      socket.on('error', () => {}).once('close', () => signal.removeEventListener('abort', close));
      const timer = setTimeout(
        () =>
          socket.destroy(
            upstreamSilent(
              `${hostname} took no connection on port ${port} within ${connectLimitMs / 1000} s.`,
            ),
          ),
        connectLimitMs,
      );
      try {
        await once(socket, alpn ? 'secureConnect' : 'connect');
        return socket.setNoDelay(true);
      } catch (error) {
        failure = error;
      } finally {
        clearTimeout(timer);
      }
    }
    throw explainedUpstream(failure, hostname);
  }

  /** Fails if that is none of them. */
  allowedOf(hostname: string, addresses: string[]): string[] {
    const allowed = addresses.filter((address) => !this.rule.refusalOf(address));
    if (allowed.length > 0) return allowed;
    throw addressRefused(
      `${hostname} ${isIP(hostname) ? 'is' : 'resolves to'} a ${this.rule.refusalOf(addresses[0] ?? '')} address. An operator can allow its range in TORPOR_EGRESS_ALLOW_RANGES.`,
    );
  }

  private connectSecurely(host: string, { hostname, port }: Destination, alpn: string): tls.TLSSocket {
    this.trust ??= tls.createSecureContext({
      ca: [...tls.rootCertificates, ...this.settings.extraAuthorities],
    });
    // Said outright, so that NODE_TLS_REJECT_UNAUTHORIZED cannot hand credentials to an impostor.
    return tls.connect({
      host,
      port,
      servername: isIP(hostname) ? undefined : hostname,
      secureContext: this.trust,
      ALPNProtocols: [alpn],
      rejectUnauthorized: true,
    });
  }

  /** IPv6 is asked for only if there is no IPv4 address. */
  private async resolve(hostname: string): Promise<string[]> {
    if (isIP(hostname)) return [hostname];
    const { hosts, resolvers } = this.settings;
    const fixed = hosts.flatMap(([name, address]) => (name === hostname ? address : []));
    if (fixed.length > 0) return fixed;
    if (resolvers?.length === 0)
      throw upstreamFailed(`Cannot resolve ${hostname}: it is not in TORPOR_EGRESS_HOSTS.`);
    return this.resolver
      .resolve4(hostname)
      .catch((error) => (error.code === 'ENODATA' ? this.resolver.resolve6(hostname) : Promise.reject(error)))
      .catch(({ code }) => Promise.reject(upstreamFailed(`Cannot resolve ${hostname} (${code}).`)));
  }
}
