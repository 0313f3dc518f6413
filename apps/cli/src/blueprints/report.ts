import { type ResourceStatus, type Stack, type StepResult, StepResult_Severity } from '#protocol';
import { formatTable } from '../output/table.js';
import { say, write } from '../output/terminal.js';

const severityOf = ({ severity }: StepResult): string =>
  StepResult_Severity[severity || StepResult_Severity.NORMAL];

/** What `describe stack` adds for one that names a blueprint. */
export async function describeRendering({ blueprint, status }: Stack): Promise<void> {
  if (!status?.blueprint) return;
  const { results, outputs, resources, connectionSecret } = status.blueprint;
  say('');
  say(`Blueprint: ${blueprint}`);
  if (connectionSecret) say(`Connection details: secret ${connectionSecret}`);
  const tables = [
    resources.length > 0 &&
      formatTable<ResourceStatus>(
        {
          RESOURCE: ({ id }) => id,
          READY: ({ ready }) => (ready ? 'yes' : 'no'),
          NOTE: ({ note }) => note || undefined,
        },
        resources,
      ),
    results.length > 0 &&
      formatTable<StepResult>(
        { STEP: ({ step }) => step, RESULT: severityOf, MESSAGE: ({ message }) => message || undefined },
        results,
      ),
    Object.keys(outputs).length > 0 &&
      formatTable<[string, string]>(
        { OUTPUT: ([key]) => key, VALUE: ([, value]) => value },
        Object.entries(outputs),
      ),
  ];
  for (const table of tables) if (table) await write(`\n${table}`);
}
