import { timestampDate } from '@bufbuild/protobuf/wkt';
import { BootstrapResponseSchema, type PolicyRule, WhoAmIResponseSchema } from '#sdk';
import { run } from '../commands/run.js';
import { printMessage } from '../output/resources.js';
import { type Columns, formatTable } from '../output/table.js';
import { remark, say } from '../output/terminal.js';

const columns: Columns<PolicyRule> = {
  ATESPACE: ({ atespace }) => atespace || '*',
  RESOURCE: ({ resource }) => resource,
  VERBS: ({ verbs }) => verbs.join(','),
};

export const whoAmI = run(async ({ client, format }) => {
  const response = await client.access.whoAmI({});
  if (format) return printMessage(WhoAmIResponseSchema, response, format);
  const { principal, credential, token, expireTime, rules } = response;
  const until = expireTime ? `, until ${timestampDate(expireTime).toISOString()}` : '';
  say(`${principal}, by ${[credential, token].filter(Boolean).join(' ')}${until}`);
  if (rules.length > 0) process.stdout.write(formatTable(columns, rules));
  else say('No policy is attached, so everything else is denied.');
});

export const bootstrap = run(async ({ client, format }) => {
  const response = await client.access.bootstrap({});
  if (format) return printMessage(BootstrapResponseSchema, response, format);
  remark(`This is the token of the user "${response.token?.user}". Keep it: it is not shown again.`);
  say(response.secret);
});
