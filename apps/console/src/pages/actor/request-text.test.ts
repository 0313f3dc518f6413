import { indented, requestOf } from './request-text.js';

describe('a request', () => {
  const written = (fields: Record<string, string>) => requestOf((name) => fields[name] ?? '');

  it.each([
    ['', '/'],
    [' a b/é#?x=%20 ', '/a%20b/%C3%A9%23?x=%20'],
  ])('takes the path %j for %s', (path, urlPath) => expect(written({ path })).toMatchObject({ urlPath }));

  it('joins repeated headers, and gives a body a type unless it has one', () => {
    expect(written({ headers: 'A: 1\r\n\r\na:2:3', body: '[1]' }).headers).toEqual({
      a: '1, 2:3',
      'content-type': 'application/json',
    });
    expect(written({ headers: 'Content-Type: a/b', body: '[1]' }).headers).toEqual({ 'content-type': 'a/b' });
  });

  it('has its answer indented as JSON would be', () => {
    const value = { a: [1, { 'b:, {': '\\" [' }, []], c: {} };
    expect(indented(JSON.stringify(value, null, '\t'))).toBe(JSON.stringify(value, null, 2));
  });
});
