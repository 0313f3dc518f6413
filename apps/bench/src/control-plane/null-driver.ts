// Preloaded into the processes of a `torpor up`, it gives the worker a sandbox driver that does nothing.
import type * as sandboxes from '#sandbox';

const nothing = async (): Promise<void> => {};
const refuse = (): Promise<never> => Promise.reject(new Error('Nothing runs in this sandbox.'));

let made = 0;

const newSandbox = async (): Promise<sandboxes.Sandbox> => ({
  id: `null-${made++}`,
  ended: new Promise(() => {}),
  listen: nothing,
  listenForDatagrams: nothing,
  takeSavedConnections: () => new Map(),
  stopListening: () => {},
  onOutput: () => {},
  listeningAt: async () => [],
  connect: refuse,
  spawn: refuse,
  openService: refuse,
  freeze: nothing,
  thaw: nothing,
  checkpoint: nothing,
  cpuMillis: async () => 0,
  heldSpace: async () => ({ memoryBytes: 0, bytes: 0, files: 0 }),
  destroy: nothing,
});

const driver = {
  limitsWarning: undefined,
  boot: newSandbox,
  restore: newSandbox,
  adopt: refuse,
  destroyLeftovers: nothing,
  close: nothing,
};

if (process.env.TORPOR_WORKER_NAME) {
  const library: typeof sandboxes = { ...require('#sandbox'), createGvisorDriver: async () => driver };
  Object.assign(require.cache[require.resolve('#sandbox')] ?? {}, { exports: library });
}
