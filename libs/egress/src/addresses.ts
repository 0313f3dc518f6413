import { BlockList, isIP } from 'node:net';

type Family = 'ipv4' | 'ipv6';

/** IANA's special-purpose blocks that are not globally reachable, and multicast. */
const specialRanges: Record<string, string[]> = {
  unspecified: ['0.0.0.0/8', '::/128'],
  loopback: ['127.0.0.0/8', '::1/128'],
  private: ['10.0.0.0/8', '100.64.0.0/10', '172.16.0.0/12', '192.168.0.0/16', 'fc00::/7', 'fec0::/10'],
  'link-local': ['169.254.0.0/16', 'fe80::/10'],
  multicast: ['224.0.0.0/4', 'ff00::/8'],
  reserved: [
    ...['192.0.0.0/24', '192.0.2.0/24', '192.88.99.0/24', '198.18.0.0/15', '198.51.100.0/24'],
    ...['203.0.113.0/24', '240.0.0.0/4', '2001::/23', '2001:db8::/32', '2002::/16', '3fff::/20'],
    // Azure's host services, which lie in public space.
    '168.63.129.16/32',
    // All of IPv6 that is not global unicast.
    ...['::/3', '4000::/2', '8000::/1'],
  ],
};

const familyOf = (address: string): Family => (isIP(address) === 4 ? 'ipv4' : 'ipv6');

/** Whether it is ADDRESS or ADDRESS/LENGTH. */
export function isRange(text: string): boolean {
  const [, address = '', length = '0'] = /^([^/%]+)(?:\/(\d{1,3}))?$/.exec(text) ?? [];
  return isIP(address) !== 0 && Number(length) <= (familyOf(address) === 'ipv4' ? 32 : 128);
}

/** A list for each family, since one BlockList would find every IPv4 address in ::/3. */
class Ranges {
  private readonly lists = { ipv4: new BlockList(), ipv6: new BlockList() };

  constructor(ranges: string[]) {
    for (const range of ranges) {
      const [address = '', length] = range.split('/');
      const family = familyOf(address);
      this.lists[family].addSubnet(address, Number(length ?? (family === 'ipv4' ? 32 : 128)), family);
    }
  }

  has(address: string): boolean {
    const family = familyOf(address);
    return this.lists[family].check(address, family);
  }
}

const special = Object.entries(specialRanges).map(([kind, ranges]) => ({ kind, ranges: new Ranges(ranges) }));

/** The IPv4 address that a mapped or NAT64 address leads to, or else the address itself. */
function unwrapped(address: string): string {
  if (isIP(address) === 4) return address;
  const canonical = new URL(`http://[${address}]`).hostname;
  const [, high, low] = /^\[(?:::ffff:|64:ff9b::)(\w+):(\w+)\]$/.exec(canonical) ?? [];
  if (!high || !low) return address;
  return Buffer.from(high.padStart(4, '0') + low.padStart(4, '0'), 'hex').join('.');
}

/** Which addresses Torpor may connect to on a tenant's behalf: public ones, and those that the operator allows. */
export class AddressRule {
  private readonly allowed: Ranges;

  constructor(allowedRanges: string[] = []) {
    this.allowed = new Ranges(allowedRanges);
  }

  /** What kind of address it is, such as "private", if it is refused. */
  refusalOf(address: string): string | undefined {
    if (isIP(address) === 0 || address.includes('%')) return 'malformed';
    const target = unwrapped(address);
    if (this.allowed.has(target)) return undefined;
    return special.find(({ ranges }) => ranges.has(target))?.kind;
  }
}
