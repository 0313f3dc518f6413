import { whyNoLab } from '#lab';

/** Tests that start a lab. Where none can be made they are skipped, and say so; with CI=true they fail. */
export function describeWithLab(name: string, tests: () => void) {
  const obstacle = whyNoLab();
  if (!obstacle || process.env.CI === 'true') return describe(name, tests);
  process.stderr.write(`Skipped the cluster tests "${name}": ${obstacle}\n`);
  describe.skip(name, tests);
}
