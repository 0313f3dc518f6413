import { formatTable } from './table.js';

it('aligns columns, marks empty cells and lets no control character through', () => {
  const rows = [
    { name: '\x1b[2Jred\x1b]0;title\x07', note: 'two\r\nlines\x9b\u202e\b' },
    { name: 'a-long-name', note: '' },
  ];
  expect(formatTable({ NAME: ({ name }) => name, NOTE: ({ note }) => note }, rows).split('\n')).toEqual([
    'NAME          NOTE',
    'red           two lines',
    'a-long-name   -',
    '',
  ]);
});
