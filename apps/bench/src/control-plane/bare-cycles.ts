import { type NatsConnection, StorageType } from 'nats';
import { Nats } from '#messaging';
import type { Bench } from '../cases/case.js';
import { expectThat } from './plane.js';

const payload = Buffer.alloc(256, 'x');
const [stream, appends, requests] = ['BENCH_BARE', 'bare.log', 'bare.echo'];

/** Gives the baseline's cycle: four appends and six requests, one after the other, on the given NATS server. */
export async function bareCycle(bench: Bench, url: string): Promise<(lane: number) => Promise<void>> {
  async function connection(): Promise<NatsConnection> {
    const nats = await Nats.connect(url);
    bench.defer(() => nats.connection.close());
    return nats.connection;
  }
  const [caller, answerer] = [await connection(), await connection()];
  answerer.subscribe(requests, { callback: (_, request) => void request.respond(request.data) });
  await answerer.flush();
  const manager = await caller.jetstreamManager();
  await manager.streams.add({ name: stream, subjects: [`${appends}.*`], storage: StorageType.File });
  const client = caller.jetstream();

  async function request(): Promise<void> {
    const { data } = await caller.request(requests, payload, { timeout: 10_000 });
    expectThat(payload.equals(data), 'the echo differs');
  }
  return async (lane) => {
    for (let step = 0; step < 6; step++) {
      await request();
      if (step < 4) expectThat((await client.publish(`${appends}.${lane}`, payload)).seq > 0, 'no append');
    }
  };
}
