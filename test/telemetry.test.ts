import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { parse } from 'yaml';
import { serviceNames } from '#health';
import { eventually, Installation, ref } from '#test-harness';

const spans = [];
const metrics = new Set<string>();
const serviceOf = ({ attributes }) => attributes.find(({ key }) => key === 'service.name').value.stringValue;

const receiver = createServer(async (request, response) => {
  const { resourceSpans = [], resourceMetrics = [] } = await json(request).catch(() => ({}));
  for (const { resource, scopeSpans } of resourceSpans) {
    for (const { scope, spans: some } of scopeSpans) {
      spans.push(...some.map((span) => ({ ...span, service: serviceOf(resource), scope: scope.name })));
    }
  }
  for (const { resource, scopeMetrics } of resourceMetrics) {
    for (const { name } of scopeMetrics.flatMap((scope) => scope.metrics))
      metrics.add(`${serviceOf(resource)} ${name}`);
  }
  response.setHeader('content-type', 'application/json').end('{}');
});

const site = new Installation();
const connection = () => site.torpor.connection();
const page = async (url: string) => {
  const response = await fetch(url);
  return { status: response.status, body: await response.text() };
};

beforeAll(async () => {
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  await site.start({
    args: ['--split', '--workers', '1'],
    env: {
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`,
      OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
      OTEL_BSP_SCHEDULE_DELAY: '200',
      OTEL_METRIC_EXPORT_INTERVAL: '3000',
      TORPOR_LEASE_SECONDS: '60',
    },
  });
  await site.createTemplate('workbench');
  await site.createActor('traced');
});

afterAll(async () => {
  await site.stop();
  receiver.close().closeAllConnections();
});

describe('one trace', () => {
  /** Makes a call under a new trace, and gives a view of that trace's spans so far. */
  async function trace(call: (headers: Record<string, string>) => Promise<unknown>) {
    const traceId = randomBytes(16).toString('hex');
    await call({ traceparent: `00-${traceId}-${'1'.repeat(16)}-01` });
    const own = () => spans.filter((span) => span.traceId === traceId);
    /** The services from the root down to a span. */
    const pathTo = (span): string[] =>
      span
        ? [...new Set([...pathTo(own().find(({ spanId }) => spanId === span.parentSpanId)), span.service])]
        : [];
    return (wanted: object) =>
      pathTo(own().find((span) => Object.entries(wanted).every(([key, value]) => span[key] === value)));
  }

  it('runs from the router to the worker, and to Redis', async () => {
    const pathTo = await trace((headers) => site.json('traced', { headers }));
    await eventually(() => {
      expect(pathTo({ name: 'build sandbox' })).toEqual(['router', 'actor-workflows', 'worker']);
      expect(pathTo({ scope: '@opentelemetry/instrumentation-ioredis' })).toEqual([
        'router',
        'actor-workflows',
        'scheduler',
      ]);
    }, 20_000);
  });

  it('runs from the gateway to the worker', async () => {
    const pathTo = await trace((headers) =>
      site.api.control.suspendActor({ actor: ref('traced') }, { headers }),
    );
    await eventually(
      () => expect(pathTo({ name: 'capture' })).toEqual(['api-gateway', 'actor-workflows', 'worker']),
      20_000,
    );
  });

  it('holds the queries of a list', async () => {
    const pathTo = await trace((headers) => site.api.control.listActors({}, { headers }));
    await eventually(
      () => expect(pathTo({ scope: '@opentelemetry/instrumentation-pg' })).toEqual(['api-gateway']),
      20_000,
    );
  });
});

it('exports metrics by OTLP', () =>
  eventually(
    () =>
      expect([...metrics]).toEqual(
        expect.arrayContaining(['worker process.uptime', 'router nodejs.eventloop.utilization']),
      ),
    20_000,
  ));

it('serves health and metrics on every process, and logs in JSON', async () => {
  expect(Object.keys(connection().operations)).toEqual([...serviceNames, 'worker-0']);
  for (const [name, url] of Object.entries(connection().operations)) {
    expect(await page(`${url}/healthz`)).toEqual({ status: 200, body: 'ok\n' });
    await eventually(async () => expect(await page(`${url}/readyz`)).toMatchObject({ status: 200 }));
    expect((await page(`${url}/metrics`)).body).toMatch(
      `process_uptime{service_name="${name.replace('-0', '')}"`,
    );
    const lines = readFileSync(join(site.torpor.data, `logs/${name}.log`), 'utf8')
      .trim()
      .split('\n');
    expect(lines.map((line) => JSON.parse(line).msg)).toContain('Ready');
  }
});

it("covers every process at the gateway's /metrics, with each metric described once", async () => {
  const { body } = await page(`${connection().http}/metrics`);
  const origins = [...body.matchAll(/^process_uptime\{service_name="(.*?)"/gm)].map(([, name]) => name);
  expect(origins.sort()).toEqual([...serviceNames, 'worker'].sort());
  const types = body.match(/^# TYPE \S+/gm);
  expect(types).toEqual([...new Set(types)]);
  expect((await page(`${connection().http}/healthz`)).status).toBe(200);
  expect((await page(`${connection().http}/readyz`)).status).toBe(200);
});

describe('torpor status', () => {
  const untilHealthy = () =>
    eventually(async () => expect((await site.api.status.getStatus({})).healthy).toBe(true));

  /** The launcher would restart a process that died, so this one hangs instead. */
  async function whileFrozen(name: string, check: () => Promise<void>) {
    await untilHealthy();
    const [pid] = connection().pids[name];
    process.kill(pid, 'SIGSTOP');
    await eventually(check, 30_000).finally(() => process.kill(pid, 'SIGCONT'));
  }

  async function expectTrouble(args: string[], ...rows: RegExp[]) {
    const { code, stdout } = await site.torpor.cli('status', ...args);
    for (const row of rows) expect(stdout).toMatch(row);
    expect(code).toBe(1);
  }

  it('lists every component', async () => {
    await untilHealthy();
    const { code, stdout } = await site.torpor.cli('status', '-o', 'yaml');
    const { healthy, components } = parse(stdout);
    expect(components.map(({ name, health, replicas }) => [name, health, replicas.length])).toEqual([
      ...['nats', 'postgres', 'redis', 'store'].map((name) => [name, 'COMPONENT_HEALTH_UP', 0]),
      ...[...serviceNames, 'worker-0'].map((name) => [name, 'COMPONENT_HEALTH_UP', 1]),
    ]);
    expect({ code, healthy }).toEqual({ code: 0, healthy: true });
  });

  it('names a server that is down, and the service that is alive and not ready', () =>
    whileFrozen('redis', async () => {
      await expectTrouble(
        [],
        /^server +redis +DOWN +- +no answer/m,
        /^service +scheduler +DEGRADED +0\/1 +needs redis/m,
        /^server +postgres +UP/m,
      );
      const { scheduler, router } = connection().operations;
      const pages = await Promise.all(
        [`${scheduler}/readyz`, `${scheduler}/healthz`, `${router}/readyz`].map(page),
      );
      expect(pages.map(({ status }) => status)).toEqual([503, 200, 200]);
    }));

  it('answers without Postgres', () =>
    whileFrozen('postgres', () => expectTrouble([], /^server +postgres +DOWN/m, /^worker +worker-0 +UP/m)));

  it('names a worker that does not answer', () =>
    whileFrozen('worker', () =>
      expectTrouble(['--endpoint', connection().grpc], /^worker +worker-0 +DOWN/m),
    ));

  it('names NATS, without which the API cannot answer', () =>
    whileFrozen('nats', () => expectTrouble([], /^server +nats +DOWN/m, /^server +redis +UP/m)));
});
