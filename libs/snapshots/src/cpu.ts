import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { machine } from 'node:os';
import type { SnapshotOrigin } from './origin.js';

export type Cpu = SnapshotOrigin['cpu'];

/**
 * The x86 flags that stand for instructions which a program may have chosen to use. The rest of the kernel's
 * list (clocks, power, mitigations) changes with its release and settings, and must strand no sleeper.
 */
const x86Instructions = new RegExp(
  `^(${[
    '(sse|ssse|avx|amx|fma|bmi|xsave|mmx|3dnow|movdir|sha).*',
    'aes|vaes|v?pclmulqdq|gfni|pni|f16c|xop|tbm|abm|adx|popcnt|movbe|cx16|lahf_lm|xgetbv1|fsgsbase',
    'rdrand|rdseed|rdpid|rdtscp|clwb|clflushopt|cldemote|serialize|waitpkg|hle|rtm|tsxldtrk|mpx|pku|erms|fsrm',
  ].join('|')})$`,
);

export function hostCpu(): Cpu {
  const features = /^(?:flags|Features)\s*:(.*)$/m.exec(readFileSync('/proc/cpuinfo', 'utf8'))?.[1];
  return { architecture: machine(), features: features?.match(/\S+/g)?.sort() ?? [] };
}

/** What decides where memory can be restored: the architecture, then the instruction sets. */
export const cpuFeatures = ({ architecture, features }: Cpu): string[] => [
  architecture,
  ...features.filter((name) => architecture !== 'x86_64' || x86Instructions.test(name)),
];

/** Of two results of `cpuFeatures`. Memory can be restored where none is missing. */
export const missingCpuFeatures = (needed: readonly string[], offered: readonly string[]): string[] =>
  needed.filter((name) => !offered.includes(name));

/** A short name for a set of features, since every actor's record carries one. */
export const cpuProfile = (cpu: Cpu): string =>
  createHash('sha256').update(cpuFeatures(cpu).join(' ')).digest('hex').slice(0, 12);
