import { create } from '@bufbuild/protobuf';
import { RoleLoadSchema } from '#protocol';
import { LoadBoard } from './load-board.js';

it("adds up the routers' last reports, without those that have ended or gone silent", () => {
  const board = new LoadBoard();
  const note = (router: string, requests: number, reach: number, atMs: number) =>
    board.note(router, create(RoleLoadSchema, { role: 'web', requests, reach }), atMs);
  note('a', 9, 9, 0);
  note('a', 2, 3, 1000);
  note('b', 1.5, 1, 5000);
  expect([...board.totals(5000)]).toEqual([['web', { requests: 3.5, reach: 3 }]]);
  expect([...board.totals(12_000)]).toEqual([['web', { requests: 1.5, reach: 1 }]]);
  note('b', 0, 0, 12_000);
  expect([...board.totals(12_000)]).toEqual([]);
});
