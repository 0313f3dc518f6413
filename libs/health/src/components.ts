import { create, type MessageInitShape } from '@bufbuild/protobuf';
import {
  ComponentHealth,
  ComponentKind,
  type ComponentSchema,
  type GetStatusResponse,
  GetStatusResponseSchema,
  type ReportHealthResponse,
} from '#protocol';
import { certificateDependency, leaseDependency, serviceNames, workerService } from './services.js';

type Component = MessageInitShape<typeof ComponentSchema>;
type Verdict = { health: ComponentHealth; cause: string };
type Replica = { instance: string; ready: boolean; cause: string };

/** A worker that is known to exist, and what to say of it if it has not reported. */
export type KnownWorker = { name: string; ifSilent: Verdict };

const { UP, DEGRADED, DOWN, UNKNOWN, ABSENT } = ComponentHealth;
const serverNames = ['nats', 'postgres', 'redis', 'store'];

export const noAnswer: Verdict = { health: DOWN, cause: 'no process answers' };

function servers(reports: ReportHealthResponse[]): Component[] {
  const checks = reports
    .flatMap(({ services }) => services.flatMap(({ dependencies }) => dependencies))
    .filter(({ name }) => name !== leaseDependency && name !== certificateDependency);
  return [...new Set([...serverNames, ...checks.map(({ name }) => name)])].map((name) => {
    const causes = checks.filter((check) => check.name === name).map(({ cause }) => cause);
    const cause = causes.find(Boolean);
    const kind = ComponentKind.SERVER;
    if (causes.length === 0) return { kind, name, health: UNKNOWN, cause: 'nothing that uses it answers' };
    return { kind, name, cause, health: cause ? (causes.every(Boolean) ? DOWN : DEGRADED) : UP };
  });
}

const replicasOf = (service: string, reports: ReportHealthResponse[]): Replica[] =>
  reports.flatMap(({ process, services }) =>
    services
      .filter(({ name }) => name === service)
      .map(({ cause }) => ({ instance: process?.instance ?? '', ready: !cause, cause })),
  );

function replicated(kind: ComponentKind, name: string, replicas: Replica[], ifSilent = noAnswer): Component {
  if (replicas.length === 0) return { kind, name, ...ifSilent };
  const cause = replicas.find(({ ready }) => !ready)?.cause;
  return { kind, name, replicas, cause, health: cause ? DEGRADED : UP };
}

function workers(reports: ReportHealthResponse[], known: KnownWorker[]): Component[] {
  const replicas = replicasOf(workerService, reports);
  const silences = new Map(known.map(({ name, ifSilent }) => [name, ifSilent]));
  const names = [...new Set([...silences.keys(), ...replicas.map(({ instance }) => instance)])];
  return names.sort(new Intl.Collator('en', { numeric: true }).compare).map((name) => {
    const own = replicas.filter(({ instance }) => instance === name);
    return replicated(ComponentKind.WORKER, name, own, silences.get(name));
  });
}

/** The health of an installation, from what its processes reported. */
export function statusFrom(reports: ReportHealthResponse[], knownWorkers: KnownWorker[]): GetStatusResponse {
  const components = [
    ...servers(reports),
    ...serviceNames.map((name) => replicated(ComponentKind.SERVICE, name, replicasOf(name, reports))),
    ...workers(reports, knownWorkers),
  ];
  const healthy = components.every(({ health }) => health === UP || health === ABSENT);
  return create(GetStatusResponseSchema, { healthy, components });
}
