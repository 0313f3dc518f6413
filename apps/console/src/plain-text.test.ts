import { plainText } from './plain-text.js';

it('loses what is meant for a terminal, and nothing else', () => {
  expect(plainText('\x1b[1;31mred\x1b[0m \x1b]0;title\x07<b>\t\u202eé\r\n1%\r2%')).toBe('red <b>\té\n1% 2%');
});
