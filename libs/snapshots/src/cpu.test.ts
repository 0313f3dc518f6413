import { cpuFeatures, missingCpuFeatures } from './cpu.js';

const x86 = (flags: string) => cpuFeatures({ architecture: 'x86_64', features: flags.split(' ') });

it('lets memory move to a CPU with more instructions, and not back', () => {
  const [older, newer] = [x86('sse2 avx2'), x86('sse2 avx2 avx512f sha_ni')];
  expect(missingCpuFeatures(older, newer)).toEqual([]);
  expect(missingCpuFeatures(newer, older)).toEqual(['avx512f', 'sha_ni']);
});

it('overlooks the flags that depend on the kernel', () => {
  expect(missingCpuFeatures(x86('sse2 constant_tsc ibrs pti tsc_known_freq'), x86('sse2'))).toEqual([]);
});

it('tells architectures apart', () => {
  const arm = cpuFeatures({ architecture: 'aarch64', features: ['aes', 'asimd'] });
  expect(missingCpuFeatures(arm, x86('aes'))).toEqual(['aarch64', 'asimd']);
});
