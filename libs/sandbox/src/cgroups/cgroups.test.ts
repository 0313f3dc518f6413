import type { Limits, SandboxSpec } from '../driver.js';
import { ownCgroups } from './home.js';
import { hostLimits } from './limits.js';

describe('ownCgroups', () => {
  it('finds version 1 controllers, also where they are mounted together or from a subtree', () => {
    const mounts = `30 25 0:26 / /sys/fs/cgroup/unified rw shared:5 - cgroup2 cgroup2 rw
31 25 0:27 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct
32 25 0:28 /box /sys/fs/cgroup/memory rw shared:7 - cgroup cgroup rw,memory`;
    expect(ownCgroups('4:memory:/box/a\n2:cpu,cpuacct:/b\n0::/\n', mounts)).toEqual({
      version: 1,
      memory: '/sys/fs/cgroup/memory/a',
      cpu: '/sys/fs/cgroup/cpu,cpuacct/b',
    });
  });

  it('finds version 2, or nothing', () => {
    const mounts = '30 25 0:26 / /sys/fs/cgroup rw shared:5 - cgroup2 cgroup2 rw,nsdelegate';
    const own = '/sys/fs/cgroup/system.slice/torpor.service';
    expect(ownCgroups('0::/system.slice/torpor.service\n', mounts)).toEqual({
      version: 2,
      memory: own,
      cpu: own,
    });
    expect(ownCgroups('0::/\n', '')).toBeUndefined();
  });
});

describe('hostLimits', () => {
  it.each<[Limits, Limits[], number | undefined]>([
    [{}, [{ cpuMillis: 100 }, { cpuMillis: 200 }], 300],
    [{}, [{ cpuMillis: 100 }, {}], undefined],
    [{ cpuMillis: 250 }, [{ cpuMillis: 100 }, { cpuMillis: 200 }], 250],
    [{ cpuMillis: 0 }, [{}], undefined],
  ])('of %j and containers %j is %s', (limits, containers, expected) => {
    const spec = { limits, containers: containers.map((each) => ({ limits: each })) } as SandboxSpec;
    expect(hostLimits(spec)).toEqual({ cpuMillis: expected });
  });
});
