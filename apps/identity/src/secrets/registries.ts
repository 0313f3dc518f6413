import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import {
  checkNameIsFree,
  identityOf,
  notFound,
  present,
  type Ref,
  type RegistryEvent,
  recordFailure,
  registryKind,
} from '#domain';
import { type Creator, Purges, Reservations, Resources, type Target } from '#event-store';
import type { Login } from '#images';
import * as pb from '#protocol';
import { ValueStore } from './value-store.js';
import type { Values } from './values.js';

const readAttempts = 5;

const valuesOf = ({ username, password }: Login): Values =>
  new Map([
    ['username', Buffer.from(username)],
    ['password', Buffer.from(password)],
  ]);

/** Changes and reads logins to registries: their records in the log, and their values in the vault. */
@Injectable()
export class Registries {
  private readonly createInAtespace: Creator<pb.RegistryRecord, RegistryEvent>;

  constructor(
    private readonly resources: Resources,
    private readonly store: ValueStore,
    reservations: Reservations,
    purges: Purges,
  ) {
    this.createInAtespace = reservations.creatorOf({
      kind: registryKind,
      settle({ pending }, refusal) {
        if (!pending) return [];
        return [
          refusal
            ? create(pb.RegistryCreationUndoneSchema, { failure: recordFailure(refusal) })
            : create(pb.RegistryCreatedSchema),
        ];
      },
    });
    purges.join(registryKind, (identity) => this.delete(identity));
  }

  create(ref: Ref, host: string, login: Login): Promise<pb.RegistryRecord> {
    const identity = { ...ref, uid: randomUUID() };
    return this.store.deposit(
      { kind: registryKind, identity },
      valuesOf(login),
      async ({ valueId, checkFresh }) => {
        const reserve = (current: pb.RegistryRecord | undefined): RegistryEvent[] => {
          checkNameIsFree(registryKind, current);
          checkFresh();
          return [create(pb.RegistryReservedSchema, { metadata: identity, host, valueId })];
        };
        if (ref.atespace) return this.createInAtespace(ref, reserve);
        // The operator's has no atespace whose deletion it could race with.
        const { after } = await this.resources.execute(registryKind, ref, (current) => [
          ...reserve(current),
          create(pb.RegistryCreatedSchema),
        ]);
        return present(after);
      },
    );
  }

  async replaceLogin(ref: Ref, login: Login): Promise<pb.RegistryRecord> {
    const identity = identityOf(await this.resources.get(registryKind, ref));
    const { after } = await this.store.deposit(
      { kind: registryKind, identity },
      valuesOf(login),
      ({ valueId, checkFresh }) =>
        this.resources.change(registryKind, identity, (record) => {
          checkFresh();
          return [create(pb.RegistryLoginReplacedSchema, { valueId, releasedValueIds: [record.valueId] })];
        }),
    );
    return present(after);
  }

  async delete(target: Target): Promise<pb.RegistryRecord> {
    const { before } = await this.resources.change(registryKind, target, () => [
      create(pb.RegistryDeletedSchema),
    ]);
    // The event sets this off too; a caller expects to find it done.
    await this.store.destroy({ kind: registryKind, identity: identityOf(before) });
    return before;
  }

  async read(target: Target): Promise<{ login: Login; valueId: string }> {
    for (let attempt = 0; attempt < readAttempts; attempt++) {
      const { valueId, ...record } = await this.resources.get(registryKind, target);
      const values = await this.store.read({ kind: registryKind, identity: identityOf(record) }, valueId);
      if (values)
        return {
          valueId,
          login: { username: String(values.get('username')), password: String(values.get('password')) },
        };
    }
    throw notFound(registryKind, target);
  }
}
