import { hash } from 'node:crypto';

// The names and addresses by which the members of a stack know each other inside their sandboxes.

/** A role, or with an index one of its members. */
export type PeerName = { role: string; index?: number };

const domain = '.stack.internal';

/** It carries HTTP to a member's own port, whichever that is. */
export const peerHttpPort = 80;

/** The header or query parameter whose value keeps requests to one member of a role. */
export const keyField = 'torpor-key';

/** An address is 127.128.0.0, the role's number in 14 bits, and in 9 the member's index plus one. */
const roleNumbers = 2 ** 14;
const placesPerRole = 2 ** 9;
const firstAddress = 2 ** 23;

export const peerHost = ({ role, index }: PeerName): string =>
  `${role}${index === undefined ? '' : `-${index}`}${domain}`;

export const isInPeerDomain = (hostname: string): boolean => hostname.endsWith(domain);

export const mayNamePeer = (hostname: string): boolean => isInPeerDomain(hostname) || !hostname.includes('.');

export const isPeerAddress = (address: string): boolean => offsetOf(address) !== undefined;

export function keyOfRequest(header: string | undefined, path: string): string | undefined {
  return header || new URLSearchParams(/\?([^#]*)/.exec(path)?.[1]).get(keyField) || undefined;
}

function offsetOf(address: string): number | undefined {
  const [, ...octets] = /^127\.(\d{1,3})\.(\d{1,3})\.(\d{1,3})$/.exec(address) ?? [];
  const offset = octets.reduce((sum, octet) => sum * 256 + Number(octet), 0) - firstAddress;
  return offset >= 0 ? offset : undefined;
}

/**
 * Programs cache addresses, also across sleep. So one follows from the role's name and not from its place in the
 * stack, and nobody has to remember it.
 */
export class AddressBook {
  private readonly numbers = new Map<string, number>();
  private readonly roles = new Map<number, string>();

  /** `sizes` has the number of members of each role. */
  constructor(private readonly sizes: ReadonlyMap<string, number>) {
    for (const role of [...sizes.keys()].sort()) {
      let number = hash('sha256', role, 'buffer').readUInt16BE() % roleNumbers;
      while (this.roles.has(number)) number = (number + 1) % roleNumbers;
      this.numbers.set(role, number);
      this.roles.set(number, role);
    }
  }

  /** A role that is named like another's member wins. */
  named(hostname: string): PeerName | undefined {
    const label = isInPeerDomain(hostname) ? hostname.slice(0, -domain.length) : hostname;
    if (this.sizes.has(label)) return { role: label };
    const [, role, index] = /^(.+)-(0|[1-9]\d*)$/.exec(label) ?? [];
    return this.member(role, Number(index));
  }

  at(address: string): PeerName | undefined {
    const offset = offsetOf(address) ?? -1;
    const role = this.roles.get(Math.floor(offset / placesPerRole));
    const place = offset % placesPerRole;
    return role !== undefined && place === 0 ? { role } : this.member(role, place - 1);
  }

  addressOf({ role, index = -1 }: PeerName): string {
    const value = firstAddress + (this.numbers.get(role) ?? 0) * placesPerRole + index + 1;
    return [127, value >> 16, (value >> 8) & 255, value & 255].join('.');
  }

  private member(role: string | undefined, index: number): PeerName | undefined {
    return role !== undefined && index < (this.sizes.get(role) ?? 0) ? { role, index } : undefined;
  }
}
