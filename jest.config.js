/** @type {import('jest').Config} */
module.exports = {
  testEnvironment: 'node',
  roots: ['<rootDir>/apps', '<rootDir>/examples/blueprints', '<rootDir>/libs', '<rootDir>/test'],
  testMatch: ['**/*.test.ts'],
  // Tests start real servers and sandboxes; this is a bound on a hang, not a measure of speed.
  testTimeout: 300_000,
  // More than two cores can run, since many tests wait for a lease or a timer.
  maxWorkers: 3,
  testSequencer: '<rootDir>/scripts/test-sequencer.cjs',
  moduleNameMapper: {
    '^#protocol/public$': '<rootDir>/libs/protocol/src/public.ts',
    '^torpor/blueprints$': '<rootDir>/libs/blueprint-sdk/src/index.ts',
    '^torpor/blueprints/testing$': '<rootDir>/libs/blueprint-harness/src/test-stack.ts',
    '^#([a-z-]+)$': '<rootDir>/libs/$1/src/index.ts',
    '^(\\.{1,2}/.*)\\.js$': '$1',
  },
  transform: {
    '^.+\\.ts$': [
      '@swc/jest',
      {
        // Most files use a small part of what the harness imports.
        module: { type: 'commonjs', lazy: true },
        jsc: {
          target: 'es2022',
          parser: { syntax: 'typescript', decorators: true },
          transform: { legacyDecorator: true, decoratorMetadata: true, useDefineForClassFields: false },
        },
      },
    ],
  },
};
