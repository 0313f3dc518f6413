import { Agent } from 'node:http';
import { join } from 'node:path';
import type { MessageInitShape } from '@bufbuild/protobuf';
import { type PackedImage, packImage } from '#images';
import { runTorpor, type Torpor, type TorporOptions } from '#lab';
import {
  awaitGoldenBuild,
  connect,
  SandboxClass,
  type TemplateSettingsSchema,
  type TorporClient,
  uploadImage,
} from '#sdk';
import { packageRoot } from '#toolchain';
import type { Bench } from './cases/case.js';
import { type Answer, callActor } from './http-call.js';

type Settings = Omit<MessageInitShape<typeof TemplateSettingsSchema>, '$typeName'>;

export const atespace = 'bench';
export const ref = (name: string): { atespace: string; name: string } => ({ atespace, name });

export const actorCommand = ['node', 'server.js'];

export const packActor = (bench: Bench): Promise<PackedImage> =>
  packImage({
    directory: join(packageRoot(), 'apps/bench/actor'),
    programs: ['node'],
    scratch: bench.directory(),
  });

const goldenLimitMs = 180_000;

/** The limiters still count each call, but one caller may make all that the machine can. */
const highRates = { TORPOR_API_RATE_LIMIT: '1000000', TORPOR_INGRESS_RATE_LIMIT: '1000000' };

async function createTenant(root: TorporClient): Promise<string> {
  await root.control.createAtespace({ atespace: { metadata: { name: atespace } } });
  const policies = [{ policy: 'readwrite', atespace }];
  await root.access.createUser({ user: { metadata: { name: 'tenant' }, policies } });
  return (await root.access.createToken({ user: 'tenant' })).secret;
}

/** A `torpor up` as it comes, used by a tenant with a token of its own and not by root. */
export class Site {
  private readonly agent = new Agent({ keepAlive: true });
  private readonly ingress: URL;

  private constructor(
    private readonly bench: Bench,
    private readonly options: TorporOptions,
    readonly torpor: Torpor,
    readonly root: TorporClient,
    readonly api: TorporClient,
    readonly token: string,
  ) {
    this.ingress = new URL(torpor.connection().ingress);
    bench.defer(() => this.agent.destroy());
  }

  static async start(bench: Bench, { args = [], env }: Omit<TorporOptions, 'data'> = {}): Promise<Site> {
    const options = {
      data: bench.directory(),
      args: ['--no-demo', ...args],
      env: { ...highRates, TORPOR_WAKE_TIMEOUT_SECONDS: '120', ...env },
    };
    return Site.run(bench, options, createTenant);
  }

  private static async run(
    bench: Bench,
    options: TorporOptions,
    tokenOfTenant: (root: TorporClient) => Promise<string>,
  ): Promise<Site> {
    const torpor = await runTorpor(options);
    bench.defer(() => torpor.stop());
    const root = connect({ data: options.data });
    bench.defer(() => root.close());
    const token = await tokenOfTenant(root);
    const api = connect({ data: options.data, token });
    bench.defer(() => api.close());
    return new Site(bench, options, torpor, root, api, token);
  }

  /** The same installation on new ports, once this one has stopped. */
  startAgain(): Promise<Site> {
    return Site.run(this.bench, this.options, async () => this.token);
  }

  /** Makes a template of apps/bench/actor, and waits for its golden snapshot. */
  async deploy(name: string, settings: Settings = {}): Promise<void> {
    const image = await packActor(this.bench);
    await uploadImage(this.root, image);
    await this.api.control.createActorTemplate({
      actorTemplate: {
        metadata: ref(name),
        containers: [
          {
            name: 'app',
            image: image.reference,
            command: actorCommand,
            wakeupProbe: { httpGet: { path: '/healthz', port: 80 } },
            volumeMounts: [{ name: 'data', mountPath: '/data' }],
          },
        ],
        volumes: [{ name: 'data', durableDir: {} }],
        snapshotConfig: { storageLocation: 'torpor://default' },
        sandboxConfig: { sandboxClass: SandboxClass.GVISOR, configName: 'gvisor-default' },
      },
    });
    await this.api.settings.applyTemplateSettings({ settings: { ...settings, metadata: ref(name) } });
    const golden = await awaitGoldenBuild(this.api, ref(name), goldenLimitMs);
    if (!golden) throw new Error(`It waited in vain for the golden snapshot of ${name}.`);
    if (golden.errorMessage) throw new Error(`The actor does not start: ${golden.errorMessage}`);
  }

  async createActor(name: string, template: string): Promise<void> {
    await this.api.control.createActor({ actor: { metadata: ref(name), actorTemplate: ref(template) } });
  }

  /** A request through ingress, on a connection that is kept open. */
  call(actor: string, path: string): Promise<Answer> {
    const { hostname, port } = this.ingress;
    const headers = { 'ate-target-actor': `${atespace}/${actor}`, 'torpor-token': this.token };
    return callActor({ hostname, port, path, headers, agent: this.agent });
  }
}
