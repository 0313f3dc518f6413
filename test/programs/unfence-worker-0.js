// Preloaded into every worker. It switches fencing off in worker-0, which then trusts its lease for ever.
if (process.argv.includes('worker-0')) {
  require('reflect-metadata');
  const { Lease } = require('../../dist/apps/worker/src/lease.js');
  const { renew } = Lease.prototype;
  Object.defineProperty(Lease.prototype, 'isTrusted', { get: () => true });
  Lease.prototype.renew = function () {
    return renew.call(this).then(() => true);
  };
}
