import { watchesAllItReads } from './coverage.js';

it.each([
  ['*:*', true],
  ['*:get,list,watch@shop', true],
  ['actor:list@shop actor:watch secret:get', true],
  ['actor:list,watch stack:get', false],
  ['actor:list actor:watch@shop', false],
  ['*:list@shop *:watch@zoo', false],
])('knows whether the watch is enough for the rules %s', (text, isEnough) => {
  const rules = text.split(' ').map((rule) => {
    const [resource, verbs, atespace = ''] = rule.split(/[:@]/);
    return { resource, verbs: verbs.split(','), atespace };
  });
  expect(watchesAllItReads(rules)).toBe(isEnough);
});
