import { Controller } from '@nestjs/common';
import { inEffect } from '#access';
import { Authenticator, builtInPolicyRecords, Entitlements } from '#authentication';
import {
  existing,
  globalRef,
  identityOf,
  policyKind,
  ruleView,
  tokenKind,
  tokenView,
  userKind,
} from '#domain';
import { Resources } from '#event-store';
import { Bus, Handles, type Reply } from '#messaging';
import { Catalog, type Page, type PageQuery, policyListing, tokenListing, userListing } from '#projections';
import * as pb from '#protocol';
import { readVariable } from '#service-host';
import { Forwards } from '../controllers/forwards.js';
import { paged } from '../paging.js';
import { checkMayBootstrap } from './bootstrap-origin.js';
import { currentAccess, currentCall } from './current-call.js';

const method = pb.AccessService.method;

@Controller()
@Forwards(method.createUser, method.updateUser, method.deleteUser, method.attachPolicy, method.detachPolicy)
@Forwards(
  method.createToken,
  method.revokeToken,
  method.createPolicy,
  method.updatePolicy,
  method.deletePolicy,
)
export class AccessController {
  private readonly bootstrapFrom = readVariable('TORPOR_BOOTSTRAP');

  constructor(
    readonly bus: Bus,
    private readonly resources: Resources,
    private readonly catalog: Catalog,
    private readonly authenticator: Authenticator,
  ) {}

  afterForwarding(): void {
    this.authenticator.forgetAnswers();
  }

  @Handles(method.bootstrap)
  bootstrap(request: pb.BootstrapRequest): Promise<pb.BootstrapResponse> {
    checkMayBootstrap(currentCall(), this.bootstrapFrom);
    return this.bus.call(method.bootstrap, request);
  }

  @Handles(method.whoAmI)
  whoAmI(): Reply<typeof method.whoAmI> {
    const { principal, credential, tokenName, expireTime, grants } = currentAccess().caller;
    const rules = grants.map(inEffect).filter(({ verbs }) => verbs.length > 0);
    return { principal, credential, token: tokenName, expireTime, rules: rules.map(ruleView) };
  }

  @Handles(method.getUser)
  async getUser({ name }: pb.GetUserRequest): Promise<Reply<typeof method.getUser>> {
    const user = await this.resources.get(userKind, globalRef(name));
    return { user: await new Entitlements(this.resources).viewOfUser(user) };
  }

  @Handles(method.listUsers)
  async listUsers(request: pb.ListUsersRequest): Promise<Reply<typeof method.listUsers>> {
    const { items, nextPageToken } = await paged(
      request,
      (query) => this.catalog.page(userListing, query),
      (user) => user,
    );
    const entitlements = new Entitlements(this.resources);
    const users: pb.User[] = [];
    for (const user of items) users.push(await entitlements.viewOfUser(user));
    return { users, nextPageToken };
  }

  @Handles(method.getToken)
  async getToken({ name }: pb.GetTokenRequest): Promise<Reply<typeof method.getToken>> {
    return { token: tokenView(await this.resources.get(tokenKind, globalRef(name))) };
  }

  @Handles(method.listTokens)
  async listTokens(request: pb.ListTokensRequest): Promise<Reply<typeof method.listTokens>> {
    const matching = await this.holderOfTokens(request.user);
    const { items, nextPageToken } = await paged(
      request,
      (query) => this.catalog.page(tokenListing, { ...query, matching }),
      tokenView,
    );
    return { tokens: items, nextPageToken };
  }

  @Handles(method.getPolicy)
  async getPolicy({ name }: pb.GetPolicyRequest): Promise<Reply<typeof method.getPolicy>> {
    const entitlements = new Entitlements(this.resources);
    const policy = existing(policyKind, globalRef(name), await entitlements.policy(name));
    return { policy: await entitlements.viewOfPolicy(policy) };
  }

  @Handles(method.listPolicies)
  async listPolicies(request: pb.ListPoliciesRequest): Promise<Reply<typeof method.listPolicies>> {
    const { items, nextPageToken } = await paged(
      request,
      async (query) => withBuiltIns(await this.catalog.page(policyListing, query), query),
      (policy) => policy,
    );
    const entitlements = new Entitlements(this.resources);
    const policies: pb.Policy[] = [];
    for (const policy of items) policies.push(await entitlements.viewOfPolicy(policy));
    return { policies, nextPageToken };
  }

  private async holderOfTokens(user: string): Promise<{ userUid?: string }> {
    const access = currentAccess();
    if (!(await access.may({ verb: 'list', resource: 'token' }))) return { userUid: access.caller.userUid };
    return user ? { userUid: identityOf(await this.resources.get(userKind, globalRef(user))).uid } : {};
  }
}

/** Puts each built-in policy on the page where its name belongs. */
function withBuiltIns(stored: Page<pb.PolicyRecord>, { after, limit }: PageQuery): Page<pb.PolicyRecord> {
  const nameOf = (policy?: pb.PolicyRecord): string => policy?.metadata?.name ?? '';
  const builtIns = builtInPolicyRecords.filter(
    (policy) =>
      nameOf(policy) > (after?.name ?? '') &&
      (!stored.more || nameOf(policy) < nameOf(stored.records.at(-1))),
  );
  const all = [...stored.records, ...builtIns].sort((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1));
  return { records: all.slice(0, limit), more: stored.more || all.length > limit };
}
