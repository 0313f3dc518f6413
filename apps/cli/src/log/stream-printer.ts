import { type DescMessage, type MessageShape, toJsonString } from '@bufbuild/protobuf';
import { printMessage } from '../output/resources.js';
import { type Columns, growingTable } from '../output/table.js';
import { escapeControls, write } from '../output/terminal.js';

/** Waits for a slow reader. False once there is none, as when `head` has seen enough. */
type Printer<Item> = (items: Item[]) => Promise<boolean>;

export function streamPrinter<Schema extends DescMessage>(
  schema: Schema,
  columns: Columns<MessageShape<Schema>>,
  format: 'json' | 'yaml' | undefined,
): Printer<MessageShape<Schema>> {
  if (!format) {
    const table = growingTable(columns);
    return (items) => write(table(items));
  }
  if (format === 'json')
    return (items) => write(items.map((item) => `${escapeControls(toJsonString(schema, item))}\n`).join(''));
  return async (items) => {
    for (const item of items) {
      if (!(await write('---\n'))) return false;
      await printMessage(schema, item, format);
    }
    return true;
  };
}
