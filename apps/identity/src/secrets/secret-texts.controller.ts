import { Controller } from '@nestjs/common';
import { Audit } from '#audit';
import {
  actorKind,
  formatRef,
  type Identity,
  identityOf,
  numberOf,
  preconditionFailed,
  present,
  refOf,
  secretKind,
  secretsIn,
} from '#domain';
import { hasReason } from '#errors';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { noSuchKey } from './secret-values.js';
import { type Reading, ValueSets } from './value-sets.js';
import { areEqual, type Values } from './values.js';

const { publishDetails, clearHookCommand } = pb.BlueprintWorkService.method;

type Texts = Record<string, pb.SecretText>;
type Joined = { values: Values; sources: Reading[]; used: Buffer[] };

const mostKiB = 64;

/** Fills secrets' values into what a blueprint has written. Its stack has checked the rights. */
@Controller()
export class SecretTextsController {
  constructor(
    private readonly sets: ValueSets,
    private readonly audit: Audit,
  ) {}

  /** The audit entry comes first: once the values are stored, a repeat finds nothing to record. */
  @Handles(publishDetails)
  async publish({ secret, stack, values: texts, keptKeys }: pb.PublishDetailsRequest): Promise<void> {
    const ref = refOf(secret);
    const { values, sources } = await this.join(ref.atespace, texts);
    const identity = secret?.uid ? identityOf({ metadata: secret }) : undefined;
    const stored = identity && (await this.valuesOf(identity, { mayBeLost: keptKeys.length === 0 }));
    for (const [key, value] of stored ?? []) if (keptKeys.includes(key)) values.set(key, value);
    if (stored && areEqual(stored, values)) return;
    await this.recordUse(sources, { secret: formatRef(ref) });
    if (identity) await this.sets.update(secretKind, identity, values);
    else await this.sets.create(secretKind, ref, values, stack);
  }

  /** No value leaves, and no command runs, before the audit record says so. */
  @Handles(clearHookCommand)
  async clear({ member, stack, env }: pb.ClearHookCommandRequest): Promise<Reply<typeof clearHookCommand>> {
    const { atespace, name } = refOf(member);
    const { values, sources, used } = await this.join(atespace, env);
    if ([...values.values()].some((value) => value.includes(0)))
      throw preconditionFailed('HOOK_FAILED', 'A variable cannot hold a value with a NUL character.');
    await this.recordUse(sources, { actor: formatRef({ atespace, name }) });
    await this.audit.record({
      action: 'hook',
      resource: actorKind.name,
      resourceRef: name,
      atespace,
      outcome: 'success',
      metadata: { stack },
    });
    return {
      env: Object.fromEntries([...values].map(([key, value]) => [key, value.toString()])),
      secretValues: [...new Set(used.map(String))],
    };
  }

  /** Values that the vault has lost can be written anew, unless some of them are to be kept. */
  private async valuesOf(
    secret: Identity,
    { mayBeLost }: { mayBeLost: boolean },
  ): Promise<Values | undefined> {
    try {
      return (await this.sets.read(secretKind, secret)).values;
    } catch (error) {
      if (mayBeLost && hasReason(error, 'VALUES_LOST', 'VAULT_DAMAGED')) return undefined;
      throw error;
    }
  }

  /** Each secret is read once, so that no value mixes two of its versions. */
  private async join(atespace: string, texts: Texts): Promise<Joined> {
    const sources = new Map<string, Reading>();
    for (const { name } of Object.values(texts).flatMap(secretsIn))
      if (!sources.has(name)) sources.set(name, await this.sets.read(secretKind, { atespace, name }));
    const used: Buffer[] = [];
    let bytes = 0;
    const bytesOf = ({ piece }: pb.TextPiece): Buffer => {
      const value =
        piece.case === 'secret'
          ? sources.get(piece.value.name)?.values.get(piece.value.key)
          : Buffer.from(piece.value ?? '');
      if (piece.case === 'secret' && !value)
        throw noSuchKey({ atespace, name: piece.value.name }, piece.value.key.slice(0, 253));
      if (piece.case === 'secret') used.push(present(value));
      bytes += present(value).length;
      if (bytes > mostKiB * 1024)
        throw preconditionFailed(
          'VALUES_TOO_LARGE',
          `With the secrets filled in, the values are over ${mostKiB} KiB.`,
        );
      return present(value);
    };
    const values = new Map(
      Object.entries(texts).map(([key, { pieces }]) => [key, Buffer.concat(pieces.map(bytesOf))]),
    );
    return { values, sources: [...sources.values()], used };
  }

  private async recordUse(sources: Reading[], purpose: Record<string, string>): Promise<void> {
    for (const { record, stored } of sources) {
      const { atespace, name } = identityOf(record);
      const metadata = { version: String(numberOf(stored)), ...purpose };
      await this.audit.record({
        action: 'use',
        resource: secretKind.name,
        resourceRef: name,
        atespace,
        outcome: 'success',
        metadata,
      });
    }
  }
}
