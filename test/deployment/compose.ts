import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { type Container, ContainerSite } from '#lab';
import { temporaryDirectory } from '#test-harness';
import { imageEnvironment, postgresCommand, torporCommand, untilHealthy } from './images.js';
import { infra, tool } from './tools.js';

export type ComposeService = {
  image: string;
  entrypoint: string[] | null;
  command: string[] | null;
  environment?: Record<string, string>;
  volumes?: { type: string; source: string; target: string }[];
  ports?: { host_ip: string; target: number }[];
  depends_on?: Record<string, unknown>;
  healthcheck?: { test: string[] };
  networks: Record<string, unknown>;
  privileged?: boolean;
};

export const composeConfig = (envFile: string) =>
  tool(['docker-compose', '--env-file', envFile, '--profile', 'observability', 'config', '--format', 'json']);

/** docker-compose.yml as Compose reads it, with new secrets. */
export async function readComposeFile() {
  const envFile = join(temporaryDirectory(), '.env');
  await tool([infra('compose/make-env.sh'), envFile]);
  const { stdout, stderr } = await composeConfig(envFile);
  return {
    secrets: parseEnv(readFileSync(envFile, 'utf8')) as Record<string, string>,
    services: JSON.parse(stdout).services as Record<string, ComposeService>,
    warnings: stderr,
  };
}

/** Runs services of the file as plain processes, each with its own command, environment and health check. */
export class ComposeProject {
  readonly containers: Record<string, Container> = {};
  private readonly starts = new Map<string, Promise<void>>();

  private constructor(
    readonly site: ContainerSite,
    readonly services: Record<string, ComposeService>,
    readonly secrets: Record<string, string>,
    readonly imageEnv: NodeJS.ProcessEnv,
  ) {}

  static async open() {
    const { services, secrets } = await readComposeFile();
    const site = await ContainerSite.open();
    return new ComposeProject(site, services, secrets, await imageEnvironment(site));
  }

  /** All that they depend on must be among them. */
  async up(names: string[]) {
    for (const name of names) this.containers[name] = await this.add(name);
    await Promise.all(names.map((name) => this.startInTurn(name)));
  }

  async start(name: string) {
    const container = this.containers[name];
    await container.start();
    const [, ...check] = this.services[name].healthcheck?.test ?? [];
    await untilHealthy(container, check);
  }

  /** The address of a port that the file publishes. */
  async published(name: string, port: number) {
    expect(this.services[name].ports?.map(({ target }) => target)).toContain(port);
    return `127.0.0.1:${await this.containers[name].publish(port)}`;
  }

  private startInTurn(name: string): Promise<void> {
    const needed = Object.keys(this.services[name].depends_on ?? {});
    const start =
      this.starts.get(name) ??
      Promise.all(needed.map((other) => this.startInTurn(other))).then(() => this.start(name));
    this.starts.set(name, start);
    return start;
  }

  private add(name: string) {
    const { image, entrypoint, command, environment = {}, volumes = [] } = this.services[name];
    const paths = Object.fromEntries(
      volumes.map(({ type, source, target }) => [
        target,
        type === 'bind' ? source : this.site.volume(source),
      ]),
    );
    const start = entrypoint ?? (image.startsWith('torpor:') ? [torporCommand(this.site)] : []);
    const argv = [...start, ...(command ?? [])] as [string, ...string[]];
    return this.site.add({
      name,
      paths,
      command: async () =>
        image.startsWith('postgres:')
          ? postgresCommand(paths['/var/lib/postgresql/data'], environment.POSTGRES_PASSWORD, argv)
          : { argv, env: { ...this.imageEnv, ...environment } },
    });
  }
}
