import { parseHeaders } from './headers.js';

it('keeps every value of a header that is repeated', () => {
  expect(
    parseHeaders(['Accept: a/b', ' X-At : 12:30 ', 'accept:c/d', 'cookie: a=1', 'cookie: b=2', 'None:']),
  ).toEqual({
    Accept: 'a/b, c/d',
    'X-At': '12:30',
    cookie: 'a=1; b=2',
    None: '',
  });
});

it.each(['authorization Bearer hunter2', ': hunter2'])('refuses "%s" without repeating it', (text) => {
  expect(() => parseHeaders([text])).toThrow(/^Write each --header as "NAME: VALUE"\.$/);
});
