import type { Vault } from '#vault';
import { Authority } from './authority.js';

/** They are separate, so that a sandbox that trusts the egress proxy does not trust every actor. */
export class Authorities {
  private constructor(
    readonly actor: Authority,
    readonly egress: Authority,
    readonly tunnel: Authority,
  ) {}

  static async open(vault: Vault): Promise<Authorities> {
    return new Authorities(
      await Authority.open(vault, 'actor'),
      await Authority.open(vault, 'egress'),
      await Authority.open(vault, 'tunnel'),
    );
  }
}
