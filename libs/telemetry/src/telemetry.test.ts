import { execFileSync } from 'node:child_process';
import { packageRoot } from '#toolchain';
import { mergeScrapes, meter, scrapeMetrics } from './index.js';

it('keeps what an instrument recorded before the SDK started, and merges scrapes by metric', async () => {
  meter.createCounter('early.calls', { description: 'Calls' }).add(2, { outcome: 'fine' });
  meter.createGauge('early.level', { description: 'Level' }).record(7);
  const scrapes = await Promise.all(['a', 'b'].map((instance) => scrapeMetrics({ name: 'test', instance })));
  expect(mergeScrapes(scrapes).split('\n')).toEqual([
    '# HELP early_calls_total Calls',
    '# TYPE early_calls_total counter',
    'early_calls_total{outcome="fine",service_name="test",service_instance_id="a"} 2',
    'early_calls_total{outcome="fine",service_name="test",service_instance_id="b"} 2',
    '# HELP early_level Level',
    '# TYPE early_level gauge',
    'early_level{service_name="test",service_instance_id="a"} 7',
    'early_level{service_name="test",service_instance_id="b"} 7',
    '',
  ]);
});

it('logs trace ids with no endpoint, and then loads no exporter', () => {
  const traceId = 'ab'.repeat(16);
  const program = `
    const { startTelemetry, tracedFrom, loggerFor } = require('./dist/libs/telemetry/src/index.js');
    startTelemetry({ name: 'test', instance: 'a' }).then(async () => {
      const otlp = Object.keys(require.cache).filter((path) => path.includes('otlp'));
      const work = async () => loggerFor('test').info({ otlp }, 'inside');
      await tracedFrom('00-${traceId}-${'1'.repeat(16)}-01', 'continued', work);
      await tracedFrom(undefined, 'new', work);
    });`;
  const output = execFileSync(process.execPath, ['-e', program], {
    cwd: packageRoot(),
    env: {},
    encoding: 'utf8',
  });
  expect(
    output
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toMatchObject([
    { traceId, otlp: [] },
    { traceId: expect.stringMatching(/^(?!0+$|(ab)+$)[0-9a-f]{32}$/) },
  ]);
});
