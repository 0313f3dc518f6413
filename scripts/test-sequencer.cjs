const { sep } = require('node:path');
const Sequencer = require('@jest/test-sequencer').default;

/** The chaos runs, then the other end-to-end tests, then the libraries'. */
const rankOf = ({ path }) =>
  path.endsWith(`${sep}chaos.test.ts`) ? 0 : /[/\\]test[/\\][^/\\]+$/.test(path) ? 1 : 2;

/** Starts the slow files first. Without timings from an earlier run, Jest would go by their size. */
module.exports = class extends Sequencer {
  sort(tests) {
    return super.sort(tests).sort((left, right) => rankOf(left) - rankOf(right));
  }
};
