import { type TorporOptions as RunOptions, runTorpor } from '#lab';
import { temporaryDirectory } from './temporary-directory.js';

export { type CliResult, spawnCli, type Torpor } from '#lab';

export type TorporOptions = Partial<RunOptions>;

export const startTorpor = ({ data = temporaryDirectory(), ...options }: TorporOptions = {}) =>
  // Not the default of 10 s, which would make every test that wakes an actor a test of speed.
  runTorpor({ ...options, data, env: { TORPOR_WAKE_TIMEOUT_SECONDS: '100', ...options.env } });
