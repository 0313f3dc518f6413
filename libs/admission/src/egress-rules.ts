import type { EgressRule } from '#protocol';
import type { Violation } from './violations.js';

/** Two rules with the same pattern and port would be equally specific, so neither could decide. */
export function* conflictingRules({ rules }: { rules: EgressRule[] }): Generator<Violation> {
  const claims = new Map<string, Map<number | 'all', number>>();
  for (const [index, { http, https, tlsPassthrough }] of rules.entries()) {
    const rule = http ?? https ?? tlsPassthrough;
    if (!rule?.ports) continue;
    const kind = http ? 'http' : https ? 'https' : 'tls_passthrough';
    const ports = rule.ports.all ? (['all'] as const) : rule.ports.numbers;
    for (const [position, hostname] of rule.hostnames.entries()) {
      const owners = claims.get(hostname) ?? new Map<number | 'all', number>();
      claims.set(hostname, owners);
      for (const port of ports) {
        const owner = owners.get(port) ?? index;
        owners.set(port, owner);
        if (owner === index) continue;
        yield {
          path: `rules[${index}].${kind}.hostnames[${position}]`,
          cause: `conflicts with rules[${owner}], which has this pattern on ${port === 'all' ? 'all ports' : `port ${port}`} too`,
        };
      }
    }
  }
}
