const all = require('./jest.config.js');

/** The end-to-end files that only `npm run test:all` runs, so that `npm test` takes under 15 minutes on 2 cores. */
const extended = [
  'access-replicas',
  'adoption',
  'audit',
  'backup',
  'blueprints',
  'chaos',
  'check',
  'cli',
  'clients',
  'cluster',
  'compose',
  'connections',
  'durability',
  'egress',
  'fencing',
  'fleets',
  'golden',
  'identity',
  'images',
  'ingress-protocols',
  'ingress-waiting',
  'kubernetes-pods',
  'launcher',
  'log',
  'multiplexing',
  'operator',
  'quotas',
  's3',
  'sdk-package',
  'shipped-blueprints',
  'stack-capacity',
  'stack-services',
  'stalls',
  'storage-faults',
  'tags',
  'telemetry',
  'templates',
  'tls',
];

/** @type {import('jest').Config} */
module.exports = {
  ...all,
  testPathIgnorePatterns: extended.map((name) => `<rootDir>/test/${name}\\.test\\.ts$`),
};
