import { create } from '@bufbuild/protobuf';
import { ComponentHealth, ReportHealthResponseSchema } from '#protocol';
import { noAnswer, serviceNames, statusFrom } from './index.js';

const report = (instance: string, names: string[], failing: Record<string, string> = {}) =>
  create(ReportHealthResponseSchema, {
    process: { instance },
    services: names.map((name) => ({
      name,
      cause: Object.keys(failing).join(),
      dependencies: ['nats', 'postgres', 'redis', 'store'].map((server) => ({
        name: server,
        cause: failing[server],
      })),
    })),
  });

const troubles = ({ components }) =>
  components
    .filter(({ cause }) => cause)
    .map(({ name, health, cause }) => `${name} ${ComponentHealth[health]} ${cause}`);

it('counts replicas, and is healthy with a worker that left in good order', () => {
  const left = { name: 'old', ifSilent: { health: ComponentHealth.ABSENT, cause: 'stopped' } };
  const status = statusFrom(
    [report('a', serviceNames), report('b', ['router']), report('w', ['worker'])],
    [left],
  );
  expect(status.healthy).toBe(true);
  expect(troubles(status)).toEqual(['old ABSENT stopped']);
  expect(status.components.find(({ name }) => name === 'router')?.replicas).toHaveLength(2);
});

it('calls a server degraded that only some reach, and a silent worker down', () => {
  const reports = [report('a', serviceNames), report('w', ['worker'], { store: 'refused' })];
  const status = statusFrom(reports, [{ name: 'x', ifSilent: noAnswer }]);
  expect(status.healthy).toBe(false);
  expect(troubles(status)).toEqual([
    'store DEGRADED refused',
    'w DEGRADED store',
    'x DOWN no process answers',
  ]);
});

it('does not vouch for a server that nobody checked', () => {
  expect(troubles(statusFrom([], []))).toContain('redis UNKNOWN nothing that uses it answers');
});
