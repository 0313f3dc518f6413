import { create } from '@bufbuild/protobuf';
import { builtInPolicies, narrowedTo } from '#access';
import {
  atespaceKind,
  globalRef,
  goldenAtespace,
  identityOf,
  policyKind,
  policyView,
  preconditionFailed,
  userView,
} from '#domain';
import type { Resources } from '#event-store';
import * as pb from '#protocol';

type Bound = { atespace: string; atespaceUid: string };

export const builtInPolicyRecords: pb.PolicyRecord[] = [...builtInPolicies].map(
  ([name, { description, grants }]) =>
    create(pb.PolicyRecordSchema, {
      metadata: { name },
      description,
      rules: grants.map((grant) => ({ ...grant, verbs: [...grant.verbs] })),
    }),
);

function once<Value>(known: Map<string, Value>, name: string, read: () => Value): Value {
  const value = known.get(name) ?? read();
  known.set(name, value);
  return value;
}

async function those<Item>(items: Item[], holds: (item: Item) => Promise<boolean>): Promise<Item[]> {
  const verdicts = await Promise.all(items.map(holds));
  return items.filter((_, index) => verdicts[index]);
}

/** Follows users to their policies and atespaces in the log. It reads each once, so make one for each call. */
export class Entitlements {
  private readonly atespaces = new Map<string, Promise<pb.AtespaceRecord | undefined>>();
  private readonly policies = new Map<string, Promise<pb.PolicyRecord | undefined>>();

  constructor(private readonly resources: Resources) {}

  async uidOfAtespace(name: string): Promise<string | undefined> {
    const read = (): Promise<pb.AtespaceRecord | undefined> =>
      this.resources.find(atespaceKind, globalRef(name));
    return (await once(this.atespaces, name, read))?.metadata?.uid;
  }

  /** Stored or built in. */
  async policy(name: string): Promise<pb.PolicyRecord | undefined> {
    return (
      builtInPolicyRecords.find(({ metadata }) => metadata?.name === name) ??
      once(this.policies, name, () => this.resources.find(policyKind, globalRef(name)))
    );
  }

  livingAttachments(attachments: pb.BoundAttachment[]): Promise<pb.BoundAttachment[]> {
    return those(attachments, async (attachment) => {
      const [policy, lives] = await Promise.all([this.policy(attachment.policy), this.lives(attachment)]);
      return lives && policy?.metadata?.uid === attachment.policyUid;
    });
  }

  async grantsOf(attachments: pb.BoundAttachment[]): Promise<pb.BoundRule[]> {
    const each = (await this.livingAttachments(attachments)).map(
      async ({ policy, atespace, atespaceUid }) => {
        const rules = await this.livingRules((await this.policy(policy))?.rules ?? []);
        return atespace ? narrowedTo(rules, atespace, atespaceUid) : rules;
      },
    );
    return (await Promise.all(each)).flat();
  }

  async viewOfUser(user: pb.UserRecord): Promise<pb.User> {
    return userView(user, await this.livingAttachments(user.attachments));
  }

  async viewOfPolicy(policy: pb.PolicyRecord): Promise<pb.Policy> {
    return policyView(policy, await this.livingRules(policy.rules));
  }

  /** Fails if its policy or atespace does not exist. */
  async bindAttachment({
    policy: name,
    atespace,
  }: Pick<pb.Attachment, 'policy' | 'atespace'>): Promise<pb.BoundAttachment> {
    const policy = await this.policy(name);
    if (!policy) throw preconditionFailed('POLICY_MISSING', `There is no policy "${name}". Create it first.`);
    const policyUid = identityOf(policy).uid;
    return create(pb.BoundAttachmentSchema, { policy: name, policyUid, ...(await this.bind(atespace)) });
  }

  /** Fails if its atespace does not exist. */
  async bindRule({ resource, verbs, atespace }: pb.PolicyRule): Promise<pb.BoundRule> {
    return create(pb.BoundRuleSchema, { resource, verbs, ...(await this.bind(atespace)) });
  }

  private livingRules(rules: pb.BoundRule[]): Promise<pb.BoundRule[]> {
    return those(rules, (rule) => this.lives(rule));
  }

  private async lives({ atespace, atespaceUid }: Bound): Promise<boolean> {
    return !atespace || (await this.uidOfAtespace(atespace)) === atespaceUid;
  }

  private async bind(atespace: string): Promise<Bound> {
    if (!atespace) return { atespace, atespaceUid: '' };
    if (atespace === goldenAtespace)
      throw preconditionFailed(
        'ATESPACE_RESERVED',
        `The atespace ${goldenAtespace} holds the golden snapshots of all tenants, so no grant may name it.`,
      );
    const atespaceUid = await this.uidOfAtespace(atespace);
    if (atespaceUid) return { atespace, atespaceUid };
    throw preconditionFailed('ATESPACE_MISSING', `There is no atespace "${atespace}". Create it first.`);
  }
}
