import type { INestMicroservice } from '@nestjs/common';
import { endsWithin } from '#concurrency';
import { messageOf } from '#errors';
import { type ObjectStore, probeStore } from '#object-store';
import { untraced } from '#telemetry';
import { SnapshotStores, theStore } from './store.js';

/** A provider with these members is checked for the readiness of its service. */
export interface Dependency {
  readonly dependencyName: string;
  /** Rejects with the cause. */
  checkHealth(): Promise<unknown>;
}

const checkLimitMs = 2500;
const reuseMs = 1000;

/** However often it is asked, it runs one check at a time, and at most one a second. */
export class DependencyWatch {
  private latest = Promise.resolve('');
  private freshUntil = 0;

  constructor(private readonly dependency: Dependency) {}

  /** The cause is empty if the check passed. */
  async health(): Promise<{ name: string; cause: string }> {
    if (performance.now() >= this.freshUntil) this.latest = this.check();
    const { latest } = this;
    const cause = (await endsWithin(latest, checkLimitMs))
      ? await latest
      : `no answer within ${checkLimitMs / 1000} s`;
    return { name: this.dependency.dependencyName, cause };
  }

  private async check(): Promise<string> {
    this.freshUntil = Infinity;
    const cause = await untraced(() => this.dependency.checkHealth()).then(() => '', messageOf);
    this.freshUntil = performance.now() + reuseMs;
    return cause;
  }
}

const isDependency = (provider: unknown): provider is Dependency =>
  typeof (provider as Partial<Dependency> | undefined)?.checkHealth === 'function';

const storeDependency = (dependencyName: string, store: ObjectStore): Dependency => ({
  dependencyName,
  checkHealth: () => probeStore(store),
});

export async function dependenciesOf(app: INestMicroservice): Promise<DependencyWatch[]> {
  const { ModulesContainer } = await import('@nestjs/core');
  const providers = [...app.get(ModulesContainer).values()].flatMap((module) => [
    ...module.providers.values(),
  ]);
  const instances = providers.map(({ instance }) => instance);
  const found = new Set(instances.filter(isDependency));
  const store = providers.find(({ token }) => token === theStore)?.instance as ObjectStore | undefined;
  const extraStores = instances.find((instance) => instance instanceof SnapshotStores)?.extras() ?? [];
  if (store) found.add(storeDependency('store', store));
  for (const [index, extra] of extraStores.entries())
    found.add(storeDependency(`extra-store-${index + 1}`, extra));
  return [...found].map((dependency) => new DependencyWatch(dependency));
}
