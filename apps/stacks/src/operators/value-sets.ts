import { Injectable } from '@nestjs/common';
import {
  configMapPart,
  type Identity,
  identityOf,
  isOwnedBy,
  type ReadConfigMap,
  type Ref,
  refOf,
  secretPart,
  type Wanted,
} from '#domain';
import { hasCode, hasReason } from '#errors';
import { Bus } from '#messaging';
import { configMapListing, secretListing } from '#projections';
import * as pb from '#protocol';
import { Inventory } from './inventory.js';
import { type Operator, placeOf, type Sync } from './operator.js';

const { generateSecret, createStackConfigMap } = pb.StackValueService.method;
const { getConfigMap, updateConfigMap, deleteConfigMap } = pb.ConfigMapService.method;

@Injectable()
export class SecretOperator implements Operator<pb.StackSecret, pb.ValueSetRecord> {
  readonly part = secretPart;
  readonly resource = 'secret';

  constructor(
    private readonly inventory: Inventory,
    private readonly bus: Bus,
  ) {}

  list(stack: Identity, names: string[]): Promise<pb.ValueSetRecord[]> {
    return this.inventory.list(secretListing, stack, names);
  }

  create(wanted: Wanted<pb.StackSecret>, owner: pb.StackRecord): Promise<unknown> {
    const { metadata, stack } = placeOf(wanted, owner);
    return this.bus.call(generateSecret, { secret: metadata, stack, keys: wanted.body.generate });
  }

  update({ wanted, found }: Required<Sync<pb.StackSecret, pb.ValueSetRecord>>): Promise<unknown> {
    return this.bus.call(generateSecret, { secret: identityOf(found), keys: wanted.body.generate });
  }

  delete({ uid, ...secret }: Identity): Promise<unknown> {
    return this.bus.call(pb.SecretService.method.deleteSecret, { secret, options: { uid } });
  }
}

@Injectable()
export class ConfigMapOperator implements Operator<pb.StackConfigMap, ReadConfigMap> {
  readonly part = configMapPart;
  readonly resource = 'configmap';

  constructor(
    private readonly inventory: Inventory,
    private readonly bus: Bus,
  ) {}

  async list(stack: Identity, names: string[]): Promise<ReadConfigMap[]> {
    const read: ReadConfigMap[] = [];
    for (const record of await this.inventory.list(configMapListing, stack, names)) {
      const isCompared = isOwnedBy(stack, record) && names.includes(identityOf(record).name);
      read.push({
        ...record,
        data: isCompared ? await dataOfConfigMap(this.bus, refOf(record.metadata)) : {},
      });
    }
    return read;
  }

  create(wanted: Wanted<pb.StackConfigMap>, owner: pb.StackRecord): Promise<unknown> {
    const { metadata, stack } = placeOf(wanted, owner);
    return this.bus.call(createStackConfigMap, { configMap: { metadata, data: wanted.body.data }, stack });
  }

  update({ wanted, found }: Required<Sync<pb.StackConfigMap, ReadConfigMap>>): Promise<unknown> {
    return this.bus.call(updateConfigMap, {
      configMap: { metadata: identityOf(found), data: wanted.body.data },
    });
  }

  delete({ uid, ...configMap }: Identity): Promise<unknown> {
    return this.bus.call(deleteConfigMap, { configMap, options: { uid } });
  }
}

/** None if its values are gone, which new ones mend. */
export async function dataOfConfigMap(bus: Bus, configMap: Ref): Promise<Record<string, string>> {
  try {
    return (await bus.call(getConfigMap, { configMap })).configMap?.data ?? {};
  } catch (error) {
    if (hasCode(error, 'NOT_FOUND') || hasReason(error, 'VALUES_LOST', 'VAULT_DAMAGED')) return {};
    throw error;
  }
}
