import type { ReactNode } from 'react';

export type Column<Row> = {
  title: string;
  cell(row: Row): ReactNode;
  /** `actions` also hides the title from sight. */
  kind?: 'number' | 'actions';
};

type Props<Row> = {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  keyOf(row: Row): string;
  /** Shown in place of a table without rows. */
  empty: ReactNode;
};

export function Table<Row>({ label, columns, rows, keyOf, empty }: Props<Row>): ReactNode {
  if (rows.length === 0) return empty;
  return (
    <div className="table">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map(({ title, kind }) => (
              <th key={title} scope="col" className={kind}>
                <span className={kind === 'actions' ? 'unseen' : undefined}>{title}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {columns.map(({ title, kind, cell }) => (
                <td key={title} className={kind}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
