import type { Row } from '../results/row.js';

/** What a case is given. */
export type Bench = {
  /** Fewer rounds and smaller fleets. A row's title says which size it ran at. */
  quick: boolean;
  /** A new empty directory, which is removed after the case. */
  directory(): string;
  /** Runs after the case, the latest first, whether it succeeded or not. */
  defer(cleanUp: () => unknown): void;
  /** A line of progress, on standard error. */
  say(line: string): void;
};

export type Case = {
  /** What selects it on the command line. */
  name: string;
  about: string;
  /** Which runs include it when no case is named. */
  runs: 'always' | 'unless quick' | 'only by name';
  /** Throws at the first wrong answer. */
  run(bench: Bench): Promise<Row[]>;
};
