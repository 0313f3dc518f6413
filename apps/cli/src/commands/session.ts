import { randomBytes } from 'node:crypto';
import type { JsonObject } from '@bufbuild/protobuf';
import { type ConnectOptions, connect, type TorporClient } from '#sdk';
import { badInput } from '../bad-input.js';
import { type Kind, nameOf, type Ref, type Resource } from '../kinds/kind.js';
import { decodeText } from '../manifest/decode-text.js';
import { documentOf, printDocument } from '../output/resources.js';
import { remark, say } from '../output/terminal.js';
import { inputName, readInput } from '../read-input.js';

/** The options that many commands share. */
export type Flags = {
  endpoint?: string;
  tokenFile?: string;
  output?: 'table' | 'json' | 'yaml';
  trace?: boolean;
  data?: string;
  /** In milliseconds. */
  timeout: number;
  atespace?: string;
  allAtespaces?: boolean;
  file?: string;
  wait?: boolean;
};

async function readToken({ tokenFile, file }: Flags): Promise<string | undefined> {
  if (tokenFile === undefined) return undefined;
  if (tokenFile === '-' && file === '-')
    throw badInput('Standard input can hold the token or the manifest, not both.');
  // The error of a failed read would repeat it.
  if (/^torpor_\w{16}_[\w-]{43}$/.test(tokenFile))
    throw badInput('--token-file takes the name of a file. To give the token itself, set TORPOR_TOKEN.');
  const token = decodeText(await readInput(tokenFile, 1), inputName(tokenFile)).trim();
  // Going on without one would fall back to the root token.
  if (token === '') throw badInput(`There is no token in ${inputName(tokenFile)}.`);
  if (/\s/.test(token))
    throw badInput(`There is more than a token in ${inputName(tokenFile)}. Leave only that.`);
  return token;
}

function startTrace(): Record<string, string> {
  const traceId = randomBytes(16).toString('hex');
  remark(`Trace id: ${traceId}`);
  return { traceparent: `00-${traceId}-${randomBytes(8).toString('hex')}-01` };
}

/** One run of a command: its options, its connection and its results. */
export class Session<Of extends Flags = Flags> {
  private connection?: TorporClient;
  private headers?: Record<string, string>;
  private readonly results: JsonObject[] = [];

  private constructor(
    readonly flags: Of,
    private readonly token?: string,
  ) {}

  static async open<Of extends Flags>(flags: Of): Promise<Session<Of>> {
    return new Session(flags, await readToken(flags));
  }

  /** Connects at first use, so that a mistake in a manifest is found even when no server runs. */
  get client(): TorporClient {
    this.connection ??= connect(this.connectOptions());
    return this.connection;
  }

  /** The endpoint that the user has named. Undefined for the local `torpor up`. */
  get endpoint(): string | undefined {
    return this.flags.endpoint || process.env.TORPOR_ENDPOINT || undefined;
  }

  /** After an outage: a local Torpor may come back on other ports, so the next use of `client` looks for it again. */
  forgetAddress(): void {
    if (this.endpoint) return;
    this.connection?.close();
    this.connection = undefined;
  }

  connectOptions(): ConnectOptions {
    const { endpoint, data, timeout, trace } = this.flags;
    this.headers ??= trace ? startTrace() : {};
    return { endpoint, data, token: this.token, timeoutMs: timeout, headers: this.headers };
  }

  /** Undefined when the output is for people. */
  get format(): 'json' | 'yaml' | undefined {
    return this.flags.output === 'table' ? undefined : this.flags.output;
  }

  /** Tells what became of a resource, then does the waiting that --wait asks for. */
  async report(kind: Kind, ref: Ref, outcome: string, resource?: Resource): Promise<void> {
    if (!this.format) say(`${kind.noun} ${nameOf(ref)} ${outcome}`);
    const latest = this.flags.wait && kind.wait ? await kind.wait(this, ref) : resource;
    if (latest) this.results.push(documentOf(kind, latest));
  }

  /** Prints the results as one document, also those of a command that failed midway. */
  async close(): Promise<void> {
    this.connection?.close();
    const [first, ...more] = this.results;
    if (this.format && first)
      await printDocument(more.length > 0 ? { items: this.results } : first, this.format);
  }
}
