import { Background } from '#messaging';
import { DirectoryStore } from '#object-store';
import { SnapshotStores } from '#service-host';
import { listKeys, temporaryDirectory } from '#test-harness';
import { ProbeCollector } from './probe-collector.js';

it('deletes a probe that has outlasted a sweep, and spares a new one', async () => {
  const store = new DirectoryStore(temporaryDirectory());
  const collector = new ProbeCollector(new SnapshotStores(store), new Background());
  await store.put('probes/old', Buffer.from(''));
  await collector.collect();
  await store.put('probes/new', Buffer.from(''));
  await collector.collect();
  expect(await listKeys(store, '')).toEqual(['probes/new']);
});
