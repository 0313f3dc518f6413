import type { INestMicroservice } from '@nestjs/common';
import { endsWithin } from '#concurrency';
import { messageOf } from '#errors';
import { type ObjectStore, probeStore } from '#object-store';
import { untraced } from '#telemetry';
import { theStore } from './store.js';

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

export async function dependenciesOf(app: INestMicroservice): Promise<DependencyWatch[]> {
  const { ModulesContainer } = await import('@nestjs/core');
  const providers = [...app.get(ModulesContainer).values()].flatMap((module) => [
    ...module.providers.values(),
  ]);
  const found = new Set(providers.map(({ instance }) => instance).filter(isDependency));
  const store = providers.find(({ token }) => token === theStore)?.instance as ObjectStore | undefined;
  if (store) found.add({ dependencyName: 'store', checkHealth: () => probeStore(store) });
  return [...found].map((dependency) => new DependencyWatch(dependency));
}
