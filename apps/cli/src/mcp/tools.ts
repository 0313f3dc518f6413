import type { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import type { CallToolResult, ContentBlock, ToolAnnotations } from '@modelcontextprotocol/sdk/types.js';
import { z } from 'zod';
import { messageOf, TorporError } from '#errors';
import { shortNamePattern } from '#text';

type Call = {
  signal: AbortSignal;
  /** Adds what the structured result cannot hold, such as an image. */
  attach(block: ContentBlock): void;
};

type Tool<Input extends z.ZodRawShape, Output extends z.ZodRawShape> = {
  title: string;
  description: string;
  annotations: ToolAnnotations;
  input: Input;
  output: Output;
  run(input: z.output<z.ZodObject<Input>>, call: Call): Promise<z.output<z.ZodObject<Output>>>;
};

export const reads: ToolAnnotations = { readOnlyHint: true, openWorldHint: false };
export const adds: ToolAnnotations = { readOnlyHint: false, destructiveHint: false, openWorldHint: false };
export const destroys: ToolAnnotations = { readOnlyHint: false, destructiveHint: true, openWorldHint: false };

export const shortName = z
  .string()
  .regex(shortNamePattern, 'must be 1 to 63 lower-case letters, digits and inner hyphens');

export const sandbox = shortName.describe("The sandbox's name.");

export const note = z.string().optional().describe('What is missing from this result, and how to get it.');

const mayGoOn =
  'A command may have begun, and go on in the background. See list_commands before you repeat one.';

/** The server's own messages name commands of the CLI, which a model does not have. */
const waysOut: Record<string, string> = {
  ACTOR_CRASHED: 'Use recover_sandbox, or rewind it to a checkpoint.',
  ACTOR_STOPPED: 'If it has crashed, use recover_sandbox.',
  ACTOR_ASLEEP: mayGoOn,
  CONNECTION_FAILED: mayGoOn,
  SERVICE_STOPPING: mayGoOn,
  FILE_NOT_FOUND: 'Use list_files to see what is there.',
  IS_A_DIRECTORY: 'Use list_files for a directory.',
  COMMAND_NOT_FOUND: 'Use list_commands to see the background commands.',
  TOO_MANY_COMMANDS: 'Use list_commands, and end some with kill_command.',
  TEMPLATE_MISSING: 'Only the user can mend this: tell them.',
};

const progressEveryMs = 5000;

function failureOf(error: unknown): CallToolResult {
  const parts = [messageOf(error)];
  if (error instanceof TorporError) parts.push(waysOut[error.reason] ?? '', `(${error.reason})`);
  return { isError: true, content: [{ type: 'text', text: parts.filter(Boolean).join(' ') }] };
}

/** Gives every tool strict input, a structured result, progress while it runs, and errors that a model can read. */
export class Tools {
  constructor(private readonly server: McpServer) {}

  add<Input extends z.ZodRawShape, Output extends z.ZodRawShape>(
    name: string,
    { input, output, run, ...about }: Tool<Input, Output>,
  ): void {
    const inputSchema: z.ZodType = z.strictObject(input);
    const outputSchema: z.ZodType = z.object(output);
    this.server.registerTool(name, { ...about, inputSchema, outputSchema }, async (given, request) => {
      const progressToken = request._meta?.progressToken;
      let progress = 0;
      // A client may extend its own time limit for as long as it hears of progress.
      const ticker = setInterval(() => {
        if (progressToken === undefined) return;
        const params = { progressToken, progress: ++progress };
        request.sendNotification({ method: 'notifications/progress', params }).catch(() => undefined);
      }, progressEveryMs);
      const attached: ContentBlock[] = [];
      try {
        const call: Call = { signal: request.signal, attach: (block) => attached.push(block) };
        const result = await run(given as Parameters<typeof run>[0], call);
        return {
          structuredContent: result,
          content: [{ type: 'text', text: JSON.stringify(result) }, ...attached],
        };
      } catch (error) {
        return failureOf(error);
      } finally {
        clearInterval(ticker);
      }
    });
  }
}

/** The first items, and whether there are more. */
export async function firstOf<Item>(
  items: AsyncIterable<Item>,
  limit: number,
): Promise<[first: Item[], more: boolean]> {
  const first: Item[] = [];
  for await (const item of items) {
    if (first.length === limit) return [first, true];
    first.push(item);
  }
  return [first, false];
}
