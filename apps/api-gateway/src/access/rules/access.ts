import { type Grant, narrowedTo } from '#access';
import { Entitlements } from '#authentication';
import { globalRef, hasLogin, loginsOf, present, refOf, tokenKind, userKind } from '#domain';
import { AccessService, type Attachment, type Policy, type User, type UserRecord } from '#protocol';
import { type Need, need, type RuleContext, rulesFor, type ServiceRules } from '../rule.js';

// Each way to give somebody a right asks that the caller holds it. An atespace that does not exist is taken
// as one that is not the caller's, so that the answer is the same.

async function checkRules({ rules }: Policy, { access, resources }: RuleContext): Promise<void> {
  const entitlements = new Entitlements(resources);
  const grants = rules.map(async (rule) => ({
    ...rule,
    atespaceUid: await uidOf(entitlements, rule.atespace),
  }));
  access.requireToHold(await Promise.all(grants));
}

const uidOf = async (entitlements: Entitlements, atespace: string): Promise<string> =>
  (atespace && (await entitlements.uidOfAtespace(atespace))) || '';

/** `kept` are attachments that the user has already, which grant nothing new. */
async function checkAttachments(
  attachments: Attachment[],
  { access, resources }: RuleContext,
  kept: UserRecord['attachments'] = [],
): Promise<void> {
  const entitlements = new Entitlements(resources);
  const living = await entitlements.livingAttachments(kept);
  for (const { policy, atespace } of attachments) {
    if (living.some((own) => own.policy === policy && own.atespace === atespace)) continue;
    await access.require(need('get', 'policy'));
    const everywhere = await entitlements.bindAttachment({ policy, atespace: '' });
    const grants: Grant[] = await entitlements.grantsOf([everywhere]);
    access.requireToHold(
      atespace ? narrowedTo(grants, atespace, await uidOf(entitlements, atespace)) : grants,
    );
  }
}

/** Whoever adds a login may be the one who uses it, and so gets all that the user has. */
async function checkUpdate(user: User, context: RuleContext): Promise<void> {
  const found = await context.resources.find(userKind, refOf(user.metadata));
  // The update applies only to the version that it names, and a later one may differ from this.
  const stored =
    found && present(found.metadata).version >= present(user.metadata).version ? found : undefined;
  const addsLogin = loginsOf(user).some((login) => !hasLogin(stored, login));
  await checkAttachments(user.policies, context, addsLogin ? [] : stored?.attachments);
}

/** `check` reads stored state, so it runs only for a caller who has `needs`. */
async function granting(needs: Need[], { access }: RuleContext, check: () => Promise<void>): Promise<Need[]> {
  await access.require(...needs);
  await check();
  return needs;
}

export const accessRules: ServiceRules = rulesFor(AccessService, {
  bootstrap: 'no credential',
  whoAmI: 'any user',

  createUser: ({ user }, context) =>
    granting([need('create', 'user')], context, () => checkAttachments(present(user).policies, context)),
  getUser: () => need('get', 'user'),
  updateUser: ({ user }, context) =>
    granting([need('update', 'user')], context, () => checkUpdate(present(user), context)),
  deleteUser: () => need('delete', 'user'),
  listUsers: () => need('list', 'user'),
  attachPolicy: ({ attachment }, context) =>
    granting([need('update', 'user')], context, () => checkAttachments([present(attachment)], context)),
  detachPolicy: () => need('update', 'user'),

  createToken: ({ user }, context) =>
    granting([need('create', 'token'), need('get', 'user')], context, async () => {
      const { attachments } = await context.resources.get(userKind, globalRef(user));
      context.access.requireToHold(await new Entitlements(context.resources).grantsOf(attachments));
    }),
  async getToken({ name }, { access, resources }) {
    const token = await resources.find(tokenKind, globalRef(name));
    return token?.userUid === access.caller.userUid ? 'any user' : need('get', 'token');
  },
  revokeToken: ({ name }, { access }) =>
    name === access.caller.tokenName ? 'any user' : need('delete', 'token'),
  listTokens: ({ user }, { access }) =>
    !user || user === access.caller.user ? 'any user' : need('list', 'token'),

  createPolicy: ({ policy }, context) =>
    granting([need('create', 'policy')], context, () => checkRules(present(policy), context)),
  getPolicy: () => need('get', 'policy'),
  updatePolicy: ({ policy }, context) =>
    granting([need('update', 'policy')], context, () => checkRules(present(policy), context)),
  deletePolicy: () => need('delete', 'policy'),
  listPolicies: () => need('list', 'policy'),
});
