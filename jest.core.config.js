const all = require('./jest.config.js');

/** The end-to-end files that only `npm run test:all` runs, so that `npm test` takes under 15 minutes on 2 cores. */
const extended = [
  'access-replicas',
  'adoption',
  'backup',
  'check',
  'cli',
  'cluster',
  'durability',
  'fencing',
  'golden',
  'identity',
  'images',
  'ingress-protocols',
  'ingress-waiting',
  'launcher',
  'log',
  'operator',
  'stalls',
  'storage-faults',
  'tags',
  'telemetry',
];

/** @type {import('jest').Config} */
module.exports = {
  ...all,
  testPathIgnorePatterns: extended.map((name) => `<rootDir>/test/${name}\\.test\\.ts$`),
};
