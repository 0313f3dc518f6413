import type { CredentialHeader, EgressRule } from '#protocol';

export type Protocol = 'http' | 'https' | 'tls_passthrough';

/** `port` is the one that was dialled. */
export type Destination = { hostname: string; port: number };

/** An EgressRule of any kind. */
export type Rule = {
  protocol: Protocol;
  hostnames: string[];
  ports: number[] | 'all';
  /** Only an https rule has any. */
  credentials: CredentialHeader[];
};

export function ruleOf({ http, https, tlsPassthrough }: EgressRule): Rule {
  const { hostnames = [], ports } = http ?? https ?? tlsPassthrough ?? {};
  return {
    protocol: http ? 'http' : https ? 'https' : 'tls_passthrough',
    hostnames,
    ports: ports?.all ? 'all' : (ports?.numbers ?? []),
    credentials: https?.effects?.replaceHeaders ?? [],
  };
}

/** The patterns that match a name, the most specific first. */
function patternsFor(hostname: string): string[] {
  const dot = hostname.indexOf('.');
  return dot < 0 ? [hostname, '*'] : [hostname, `*${hostname.slice(dot)}`, '*'];
}

/** A policy's rules, ready to be asked. */
export class RuleSet {
  readonly rules: Rule[];
  private readonly byPattern = new Map<string, Rule[]>();

  constructor(rules: EgressRule[]) {
    this.rules = rules.map(ruleOf);
    for (const rule of this.rules)
      for (const pattern of rule.hostnames)
        this.byPattern.set(pattern, [...(this.byPattern.get(pattern) ?? []), rule]);
  }

  /** The rules that name it on any port. */
  naming(hostname: string): Rule[] {
    return patternsFor(hostname).flatMap((pattern) => this.byPattern.get(pattern) ?? []);
  }

  /** The one rule that decides, of whatever kind: the most specific name, and then a listed port. */
  deciding({ hostname, port }: Destination): Rule | undefined {
    for (const pattern of patternsFor(hostname)) {
      const rules = this.byPattern.get(pattern) ?? [];
      const rule =
        rules.find(({ ports }) => ports !== 'all' && ports.includes(port)) ??
        rules.find(({ ports }) => ports === 'all');
      if (rule) return rule;
    }
    return undefined;
  }

  /** Why it may not be reached in that way. Undefined if it may. */
  objectionTo(protocol: Protocol, destination: Destination): string | undefined {
    const rule = this.deciding(destination);
    if (rule?.protocol === protocol) return undefined;
    const where = `${destination.hostname} on port ${destination.port}`;
    if (rule) return `The egress rule for ${where} allows ${rule.protocol}, not ${protocol}.`;
    const cause = this.rules.length === 0 ? 'The actor has no egress rules' : 'No egress rule allows it';
    return `Cannot reach ${where}. ${cause}: add an ${protocol === 'http' ? 'http' : 'https'} rule to the actor's egress policy.`;
  }
}
