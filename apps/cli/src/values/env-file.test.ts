import { parseEnvFile } from './env-file.js';

const parse = (text: string | Buffer) => Object.fromEntries(parseEnvFile(Buffer.from(text), '.env'));

it.each([
  ['A=pa#ss$HOME=x', 'pa#ss$HOME=x'],
  ['A=#1', '#1'],
  ['  export A = two words  # why', 'two words'],
  ['A= # why', ''],
  ["A=' \\n # kept '", ' \\n # kept '],
  ['A="a\\nb \\"c\\" C:\\dir" # why', 'a\nb "c" C:\\dir'],
  ['# first\n\nA="one\r\ntwo"\r\n', 'one\ntwo'],
])('reads %j', (text, value) => expect(parse(text)).toEqual({ A: value }));

it.each(['utf8', 'utf16le'] as const)('reads %s with a byte-order mark', (encoding) =>
  expect(parse(Buffer.from('\uFEFFA=é\r\nB=2', encoding))).toEqual({ A: 'é', B: '2' }),
);

it.each([
  ['hunter2', 'write KEY=VALUE'],
  ['B="hunter2', 'never closed'],
  ['B="hunter"2', 'after the closing quote'],
  ['B=“hunter2”', 'curly'],
  ['A=hunter2', 'same key'],
  ['hunter/2==', 'a key is'],
])('refuses %j by its line, without quoting it', (line, cause) => {
  const parsing = () => parse(`A=1\n${line}\n`);
  expect(parsing).toThrow(new RegExp(`^\\.env:2: .*${cause}`));
  expect(parsing).not.toThrow('hunter');
});
