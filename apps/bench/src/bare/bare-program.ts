import { createReadStream } from 'node:fs';
import { ImageCache } from '#images';
import { DirectoryStore, putBlob } from '#object-store';
import { ensureToolchain } from '#toolchain';
import type { Bench } from '../cases/case.js';
import { actorCommand, packActor } from '../site.js';
import { BareSandbox } from './bare-sandbox.js';

const relayPath = '/dev/.relay';
const capabilities = ['DAC_OVERRIDE', 'KILL', 'NET_BIND_SERVICE', 'SETGID', 'SETPCAP', 'SETUID'].map(
  (name) => `CAP_${name}`,
);

const bind = (source: string, destination: string, mode: 'ro' | 'rw'): object => ({
  source,
  destination,
  type: 'bind',
  options: ['rbind', mode],
});

function linuxSection(): object {
  const namespaces = ['pid', 'ipc', 'uts', 'mount', 'network'].map((type) => ({ type }));
  if (process.geteuid?.() === 0) return { namespaces };
  return {
    namespaces: [...namespaces, { type: 'user' }],
    uidMappings: [{ containerID: 0, hostID: process.geteuid?.(), size: 1 }],
    gidMappings: [{ containerID: 0, hostID: process.getegid?.(), size: 1 }],
  };
}

export type BareProgram = {
  /** A ready bundle, whose /data is that directory. The end of the case destroys its sandbox. */
  bundle(data: string): BareSandbox;
};

/** Unpacks the benchmark's actor for plain runsc, which runs it behind the relay. */
export async function bareProgram(bench: Bench): Promise<BareProgram> {
  const { runsc, relay } = await ensureToolchain({ only: ['runsc', 'relay'] });
  const packed = await packActor(bench);
  const store = new DirectoryStore(bench.directory());
  for (const { digest, path } of packed.blobs) await putBlob(store, digest, createReadStream(path));
  const image = await new ImageCache({ store, directory: bench.directory() }).unpack(packed.digest);
  const program = {
    args: actorCommand,
    env: image.env,
    cwd: image.workingDirectory,
    user: image.user,
    capabilities,
  };
  const configFor = (data: string): object => ({
    ociVersion: '1.0.2',
    process: {
      args: [relayPath],
      cwd: '/',
      user: { uid: 0, gid: 0 },
      capabilities: { bounding: capabilities, effective: capabilities, permitted: capabilities },
      rlimits: [{ type: 'RLIMIT_NOFILE', soft: 65536, hard: 65536 }],
    },
    root: { path: image.rootfs, readonly: false },
    mounts: [bind(relay, relayPath, 'ro'), bind(data, '/data', 'rw')],
    linux: linuxSection(),
    annotations: { 'io.kubernetes.cri.container-name': 'app' },
  });
  return {
    bundle(data: string): BareSandbox {
      const sandbox = new BareSandbox(bench.directory(), { runsc, program, config: configFor(data) });
      bench.defer(() => sandbox.destroy());
      return sandbox;
    },
  };
}
