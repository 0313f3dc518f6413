const label = /^[a-z0-9_]([-a-z0-9_]{0,61}[a-z0-9_])?$/;
/** A last label like this makes the whole an IPv4 address to some parser. */
const number = /^(\d+|0x[0-9a-f]*)$/;

/** A DNS name as patterns spell it. Undefined for anything else, an IP address too. */
export function hostnameOf(text: string): string | undefined {
  if (!/^[!-~]{1,254}$/.test(text)) return undefined;
  const name = text.toLowerCase().replace(/\.$/, '');
  const labels = name.split('.');
  const isName = name.length <= 253 && labels.every((each) => label.test(each));
  return isName && !number.test(labels.at(-1) ?? '') ? name : undefined;
}

/** The name in `host` or `host:port`. */
export const hostnameOfAuthority = (authority: string): string | undefined =>
  hostnameOf(authority.replace(/:\d{0,5}$/, ''));
