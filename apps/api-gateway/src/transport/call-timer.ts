import type { DescMethod } from '@bufbuild/protobuf';
import type { StatusCode } from '#errors';
import { meter } from '#telemetry';

const durations = meter.createHistogram('rpc.server.call.duration', {
  description: 'How long the gateway took over a call',
  unit: 's',
  advice: {
    explicitBucketBoundaries: [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10],
  },
});

/** Starts timing a call. The function that it gives records the end, and gives the trailer's microseconds. */
export function timeCall({ parent, name }: DescMethod): (status: StatusCode | 'OK') => string {
  const start = performance.now();
  return (status) => {
    const elapsedMs = performance.now() - start;
    durations.record(elapsedMs / 1000, {
      'rpc.method': `${parent.typeName}/${name}`,
      'rpc.response.status_code': status,
    });
    return String(Math.round(elapsedMs * 1000));
  };
}
