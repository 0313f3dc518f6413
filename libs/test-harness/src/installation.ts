import { readFileSync } from 'node:fs';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { MessageInitShape } from '@bufbuild/protobuf';
import { EventLog, subjectOf } from '#event-store';
import { packImage } from '#images';
import { Nats } from '#messaging';
import {
  ActorState,
  type ActorTemplateSchema,
  connect,
  type ListAuditEntriesRequestSchema,
  paged,
  SandboxClass,
  type TorporClient,
  uploadImage,
} from '#sdk';
import { packageRoot } from '#toolchain';
import { eventually } from './eventually.js';
import { collect } from './logs.js';
import { refusalOf } from './refusal-of.js';
import { temporaryDirectory } from './temporary-directory.js';
import { startTorpor, type Torpor, type TorporOptions } from './torpor.js';

type TemplateInit = MessageInitShape<typeof ActorTemplateSchema>;

export type CallOptions = { path?: string; method?: string; headers?: Record<string, string>; body?: string };

export const atespace = 'test';
export const ref = (name: string) => ({ atespace, name });

/** A running Torpor with the atespace `test`, and what tests do with its actors. */
export class Installation {
  torpor!: Torpor;
  api!: TorporClient;
  /** The image of test/programs/workbench. */
  image!: string;

  private options: TorporOptions = {};

  async start(options: TorporOptions = {}) {
    this.options = options;
    this.torpor = await startTorpor({
      ...options,
      env: { TORPOR_GOLDEN_WARMUP_SECONDS: '1', ...options.env },
      args: ['--no-demo', ...(options.args ?? [])],
    });
    this.api = connect({ data: this.torpor.data });
    if (options.data) return;
    await this.api.control.createAtespace({ atespace: { metadata: { name: atespace } } });
    this.image = await this.pack(join(packageRoot(), 'test/programs/workbench'), ['node']);
  }

  async stop() {
    this.api?.close();
    return this.torpor?.stop();
  }

  async restart(signal?: NodeJS.Signals) {
    this.api.close();
    await this.torpor.stop(signal);
    await this.start({ ...this.options, data: this.torpor.data });
  }

  async pack(directory: string, programs: string[]) {
    const packed = await packImage({ directory, programs, scratch: temporaryDirectory() });
    await uploadImage(this.api, packed);
    return packed.reference;
  }

  /** The workbench's template, with some of its fields or its container's replaced. */
  templateSpec(name: string, changes: TemplateInit = {}, container: object = {}) {
    return {
      metadata: ref(name),
      containers: [
        {
          name: 'app',
          image: this.image,
          command: ['node', 'server.js'],
          wakeupProbe: { httpGet: { path: '/healthz', port: 80 } },
          volumeMounts: [{ name: 'data', mountPath: '/data' }],
          ...container,
        },
      ],
      volumes: [{ name: 'data', durableDir: {} }],
      snapshotConfig: { storageLocation: 'torpor://default' },
      sandboxConfig: { sandboxClass: SandboxClass.GVISOR, configName: 'gvisor-default' },
      ...changes,
    } as TemplateInit;
  }

  createTemplate(name: string, changes?: TemplateInit, container?: object) {
    return this.api.control.createActorTemplate({
      actorTemplate: this.templateSpec(name, changes, container),
    });
  }

  /** A template whose golden build has ended, so that it takes no slot and runs no sandbox. */
  async readyTemplate(name: string, changes?: TemplateInit, container?: object) {
    await this.createTemplate(name, changes, container);
    return this.untilGolden(name);
  }

  /** Waits for a template's golden build to end, either way, and to leave no sandbox. */
  untilGolden(name: string) {
    return eventually(async () => {
      const { status, metadata } = await this.api.control.getActorTemplate({ actorTemplate: ref(name) });
      const golden = status?.goldenSnapshotStatus;
      if (!golden?.goldenTag && !golden?.errorMessage)
        throw new Error(`The golden build of ${name} goes on.`);
      await refusalOf(this.api.control.getActor({ actor: { atespace: 'ate-golden', name: metadata?.uid } }));
      return golden;
    });
  }

  createActor(name: string, template = 'workbench') {
    return this.api.control.createActor({ actor: { metadata: ref(name), actorTemplate: ref(template) } });
  }

  getActor(name: string) {
    return this.api.control.getActor({ actor: ref(name) });
  }

  async stateOf(name: string) {
    return ActorState[(await this.getActor(name)).status?.state ?? 0];
  }

  untilState(name: string, state: keyof typeof ActorState) {
    return eventually(async () => expect(await this.stateOf(name)).toBe(state));
  }

  /** Deletes every actor of the atespace, so that the next test finds all slots free. */
  async deleteActors() {
    const { actors } = await this.api.control.listActors({ atespace });
    for (const { metadata } of actors)
      await this.api.control.deleteActor({ actor: ref(`${metadata?.name}`), anyState: true });
  }

  /** Begins a request through ingress. The caller writes its body and ends it. */
  open(name: string, { path = '/', method = 'GET', headers }: CallOptions = {}) {
    const { ingress, token, caFile } = this.torpor.connection();
    const outgoing = (caFile ? https : http).request(ingress, {
      ca: caFile && readFileSync(caFile),
      path,
      method,
      agent: false,
      headers: { 'ate-target-actor': `${atespace}/${name}`, 'torpor-token': token, ...headers },
    });
    const response = new Promise<IncomingMessage>((resolve, reject) =>
      outgoing.on('response', resolve).on('error', reject),
    );
    return { outgoing, response };
  }

  async call(name: string, options: CallOptions = {}) {
    const { outgoing, response } = this.open(name, options);
    outgoing.end(options.body);
    const answer = await response;
    return { status: answer.statusCode, headers: answer.headers, body: await text(answer) };
  }

  async json(name: string, options?: CallOptions) {
    const { status, body } = await this.call(name, options);
    if (status !== 200) throw new Error(`${name} answered ${status}: ${body}`);
    return JSON.parse(body);
  }

  count(name: string): Promise<{ memory: number; file: number }> {
    return this.json(name);
  }

  /** Evaluates an expression inside a workbench actor, where `fs` and `require` are at hand. */
  run(name: string, expression: string) {
    return this.json(name, { path: '/run', method: 'POST', body: expression });
  }

  /** The stored messages of a resource, read as any subscriber would. */
  async commitsOf(kind: string, target: { atespace: string; name: string }) {
    const { nats: url, caFile } = this.torpor.connection();
    const nats = await Nats.connect(url, { caFile });
    const { manager } = await EventLog.open(nats);
    const commits = [];
    for (let seq = 1; ; ) {
      const query = { seq, next_by_subj: subjectOf({ name: kind }, target) };
      const message = await manager.streams.getMessage('TORPOR_EVENTS', query).catch(() => undefined);
      if (!message) break;
      commits.push(JSON.parse(message.string()));
      seq = message.seq + 1;
    }
    await nats.connection.close();
    return commits;
  }

  /** Oldest first. */
  async auditEntries(filter: MessageInitShape<typeof ListAuditEntriesRequestSchema>) {
    const pages = paged(
      (page) => this.api.audit.listAuditEntries({ ...page, ...filter }),
      ({ entries }) => entries,
    );
    return (await collect(pages)).reverse();
  }

  /** The types of the events of the latest actor with this name. */
  async eventsOf(actor: string) {
    const commits = await this.commitsOf('actor', ref(actor));
    const own = commits.filter(({ uid }) => uid === commits.at(-1)?.uid);
    return own.flatMap(({ events }) => events.map(({ type }: { type: string }) => type));
  }
}

/** Starts one before a file's tests, with the template `workbench`, and stops it after them. */
export function useInstallation(options?: TorporOptions) {
  const installation = new Installation();
  beforeAll(async () => {
    await installation.start(options);
    await installation.readyTemplate('workbench');
  });
  afterAll(() => installation.stop());
  return installation;
}
