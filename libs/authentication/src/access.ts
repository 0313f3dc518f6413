import {
  allows,
  Denial,
  firstExcess,
  type Grant,
  grantsFor,
  type Permission,
  type Resource,
  type Scope,
  type Verb,
  wildcard,
} from '#access';
import { atespaceKind, globalRef } from '#domain';
import type { View } from '#event-store';
import type { Authentication } from './authenticator.js';

/**
 * What one caller may do, for the length of one call. Its grants may be a second old, and an atespace's name
 * can pass to another tenant in less, so the uid of each atespace that matters is read afresh.
 */
export class Access {
  private readonly uids = new Map<string, Promise<string | undefined>>();

  readonly principal: string;
  readonly grants: readonly Grant[];

  constructor(
    readonly caller: Authentication,
    private readonly resources: View,
  ) {
    this.principal = caller.principal;
    this.grants = caller.grants;
  }

  /** For each step of a stream, which may outlive an atespace. */
  afresh(): Access {
    return new Access(this.caller, this.resources);
  }

  async may(permission: Permission): Promise<boolean> {
    if (allows(this.grants, permission)) return true;
    const { atespace } = permission;
    if (!atespace || !this.grants.some((grant) => grant.atespace === atespace)) return false;
    return allows(this.grants, permission, await this.uidOf(atespace));
  }

  /** Fails with PERMISSION_DENIED for the first that the caller lacks. */
  async require(...permissions: Permission[]): Promise<void> {
    for (const permission of permissions)
      if (!(await this.may(permission))) throw new Denial(this.principal, permission);
  }

  /** For rights that the caller is about to give to somebody. */
  requireToHold(grants: readonly Grant[]): void {
    const excess = firstExcess(this.grants, grants);
    if (excess) throw new Denial(this.principal, excess, ', and so cannot grant it');
  }

  /** The atespaces in which the caller has this verb on this resource. */
  async scopeOf(resource: Resource, verb: Verb): Promise<Scope> {
    const grants = grantsFor(this.grants, resource, verb);
    if (grants.some(({ atespace }) => !atespace)) return wildcard;
    const uids = await Promise.all(grants.map(({ atespace }) => this.uidOf(atespace)));
    const living = grants.filter(({ atespaceUid }, index) => atespaceUid === uids[index]);
    return [...new Set(living.map(({ atespace }) => atespace))];
  }

  uidOf(atespace: string): Promise<string | undefined> {
    const uid =
      this.uids.get(atespace) ??
      this.resources.find(atespaceKind, globalRef(atespace)).then((found) => found?.metadata?.uid);
    this.uids.set(atespace, uid);
    return uid;
  }
}
