import { createHash } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import {
  compositionOf,
  configMapKind,
  type Desired,
  desiredOf,
  identityOf,
  isVisible,
  type Kind,
  type Observed,
  type Outside,
  observedResource,
  present,
  presentSpec,
  type Ref,
  type ResourceRecord,
  Scene,
  secretKind,
  splitId,
  stackKind,
  volumeKind,
} from '#domain';
import { hasCode, hasReason } from '#errors';
import { Resources } from '#event-store';
import { Bus } from '#messaging';
import { ConfigMapService, type StackRecord } from '#protocol';
import { Operators } from '../operators/registry.js';

export const observables: Kind[] = [secretKind, configMapKind, volumeKind, stackKind];

/** All that is observed goes into one call. */
const mostDataBytes = 16 * 1024;

export const digestOf = (value: unknown): string =>
  createHash('sha256')
    .update(JSON.stringify(value, (_, each) => (typeof each === 'bigint' ? String(each) : each)))
    .digest('base64url')
    .slice(0, 22);

export const digestOfOutside = (outside: Outside): string =>
  digestOf([...outside].map(([id, record]) => [identityOf(record).uid, observedResource(id, record)]));

/** Finds what a stack has, and what it only observes. */
@Injectable()
export class Scenes {
  constructor(
    private readonly resources: Resources,
    private readonly operators: Operators,
    private readonly bus: Bus,
  ) {}

  async of(stack: StackRecord, desired: Desired = desiredOf(stack), observed?: Observed): Promise<Scene> {
    return new Scene(
      stack,
      desired,
      observed ?? (await this.operators.observe(desired)),
      await this.outsideOf(stack),
    );
  }

  async outsideOf(stack: StackRecord): Promise<Outside> {
    const { atespace } = identityOf(stack);
    const found = compositionOf(presentSpec(stack)).observes.map(
      async (id): Promise<[string, ResourceRecord][]> => {
        const { kind, name } = splitId(id);
        const record = await this.resources.find(present(observables.find((each) => each.name === kind)), {
          atespace,
          name,
        });
        if (!isVisible(record)) return [];
        return [
          [
            id,
            kind === configMapKind.name ? { ...record, ...(await this.dataOf({ atespace, name })) } : record,
          ],
        ];
      },
    );
    return new Map((await Promise.all(found)).flat());
  }

  private async dataOf(configMap: Ref): Promise<{ data?: Record<string, string> }> {
    try {
      const { data } = present(
        (await this.bus.call(ConfigMapService.method.getConfigMap, { configMap })).configMap,
      );
      return Buffer.byteLength(JSON.stringify(data)) <= mostDataBytes ? { data } : {};
    } catch (error) {
      if (hasCode(error, 'NOT_FOUND') || hasReason(error, 'VALUES_LOST', 'VAULT_DAMAGED')) return {};
      throw error;
    }
  }
}
