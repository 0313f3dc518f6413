import { pause } from '#concurrency';
import { Lease } from './lease.js';

/** A lease whose registry stands still for the first call, and grants all later ones. */
function leaseAfterSilence() {
  const calls: { name: string; id: string; inherited?: boolean }[] = [];
  const call = async ({ name }, { lease, leaseId, inherited }, options?: { signal: AbortSignal }) => {
    calls.push({ name, id: lease?.id ?? leaseId, inherited });
    if (calls.length > 1) return { leaseEnded: false, leaseMs: 15_000 };
    if (options) await pause(60_000, options.signal).catch(() => options.signal.throwIfAborted());
    throw new Error('It stopped answering.');
  };
  const handover = { beginLease() {} };
  const config = { description() {}, capacity() {} };
  return { calls, lease: new Lease({ call } as never, handover as never, {} as never, config as never) };
}

it('repeats a join that got no answer, under the same id', async () => {
  const { calls, lease } = leaseAfterSilence();
  await expect(lease.begin('address')).rejects.toThrow('stopped answering');
  expect([await lease.renew(), await lease.renew()]).toEqual([true, true]);
  const join = { name: 'Join', id: lease.id, inherited: false };
  expect(calls).toEqual([join, join, { name: 'Heartbeat', id: lease.id }]);
});

it('calls a silent registry unavailable, which a start waits out', async () => {
  const { lease } = leaseAfterSilence();
  lease.inherit({ id: 'old', address: 'address' });
  lease.lengthMs = 2;
  await expect(lease.renew()).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  expect([await lease.renew(), lease.isTrusted]).toEqual([true, true]);
});
