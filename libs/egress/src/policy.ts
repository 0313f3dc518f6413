import type { CredentialHeader, EgressRule } from '#protocol';
import { type Destination, RuleSet } from './matching.js';

/** `own` is absent for an actor without a policy, which is not the same as a policy without rules. */
export type PolicySources = { own?: { rules: EgressRule[] }; templateRules: EgressRule[]; inStack?: boolean };

/** `owner` is whose atespace the secret is in. */
export type Injection = { owner: 'actor' | 'template'; credential: CredentialHeader };

/** What an actor may reach, and with which credentials. */
export class Policy {
  readonly rules: RuleSet;
  readonly hasPeers: boolean;
  private readonly own: RuleSet | undefined;
  private readonly template: RuleSet;

  constructor({ own, templateRules, inStack = false }: PolicySources) {
    this.hasPeers = inStack;
    this.own = own && new RuleSet(own.rules);
    this.template = new RuleSet(templateRules);
    this.rules = this.own ?? this.template;
  }

  /** The template's rules alone say where its secrets go. An actor's policy can only keep it from going there. */
  injectionsFor(destination: Destination): Injection[] {
    if (this.rules.deciding(destination)?.protocol !== 'https') return [];
    const byHeader = new Map<string, Injection>();
    for (const [owner, rules] of [
      ['template', this.template],
      ['actor', this.own],
    ] as const)
      for (const credential of rules?.deciding(destination)?.credentials ?? [])
        byHeader.set(credential.header.toLowerCase(), { owner, credential });
    return [...byHeader.values()];
  }
}
