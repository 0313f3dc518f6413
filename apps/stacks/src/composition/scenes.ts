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
  type ResourceRecord,
  Scene,
  secretKind,
  splitId,
  stackKind,
  volumeKind,
} from '#domain';
import { Resources } from '#event-store';
import { Bus } from '#messaging';
import { type StackRecord } from '#protocol';
import { Operators } from '../operators/registry.js';
import { dataOfConfigMap } from '../operators/value-sets.js';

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
    const found = compositionOf(presentSpec(stack)).observes.map(async (id) => {
      const record = await this.find(atespace, id);
      return record ? [[id, record] as const] : [];
    });
    return new Map((await Promise.all(found)).flat());
  }

  private async find(atespace: string, id: string): Promise<ResourceRecord | undefined> {
    const { kind, name } = splitId(id);
    const ref = { atespace, name };
    const record = await this.resources.find(present(observables.find((each) => each.name === kind)), ref);
    if (!isVisible(record)) return undefined;
    if (kind !== configMapKind.name) return record;
    const data = await dataOfConfigMap(this.bus, ref);
    return { ...record, ...(Buffer.byteLength(JSON.stringify(data)) <= mostDataBytes && { data }) };
  }
}
