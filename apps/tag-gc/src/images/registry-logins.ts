import { timestampNow } from '@bufbuild/protobuf/wkt';
import { Injectable } from '@nestjs/common';
import { type Ref, registryKind } from '#domain';
import { hasReason, messageOf, TorporError } from '#errors';
import { Resources } from '#event-store';
import {
  AllowedRegistries,
  checkLogin,
  digestOfTag,
  isLoginRefused,
  narrowestFirst,
  parseImageName,
  type Remote,
  scopeCovers,
} from '#images';
import { Background, Bus } from '#messaging';
import { Catalog, registryListing } from '#projections';
import { RegistryLoginService, type RegistryRecord, RegistryStatus_State as State } from '#protocol';

const { noteRegistryStatus, readRegistryLogin } = RegistryLoginService.method;

/** Finds the login for an image, and keeps its status. */
@Injectable()
export class RegistryLogins {
  constructor(
    private readonly allowed: AllowedRegistries,
    private readonly catalog: Catalog,
    private readonly resources: Resources,
    private readonly bus: Bus,
    private readonly background: Background,
  ) {}

  /** An atespace's own come before the operator's. */
  async find(atespace: string, remote: Remote): Promise<RegistryRecord | undefined> {
    const fitting: RegistryRecord[] = [];
    for await (const registry of this.catalog.each(registryListing, { within: [atespace, ''] }))
      if (scopeCovers(registry.host, remote)) fitting.push(registry);
    fitting.sort((one, other) => narrowestFirst(one.host, other.host));
    return fitting.find(({ metadata }) => metadata?.atespace) ?? fitting[0];
  }

  /** Does the work with the login, if there is one. Unless it is a test, only a change of state is noted. */
  async use<Result>(
    registry: RegistryRecord | undefined,
    remote: Remote,
    work: (remote: Remote) => Promise<Result>,
    { isTest = false } = {},
  ): Promise<Result> {
    if (!registry) return work(remote);
    const { login, valueId } = await this.bus.call(readRegistryLogin, { registry: registry.metadata });
    const note = async (state: State | undefined, message = ''): Promise<void> => {
      if (state === undefined || (state === registry.status?.state && !isTest)) return;
      const status = { state, message, checkTime: timestampNow() };
      await this.bus.call(noteRegistryStatus, { registry: registry.metadata, valueId, status });
    };
    const result = await work({ ...remote, login }).catch(async (error: unknown) => {
      await note(stateAfter(error), messageOf(error));
      throw error;
    });
    await note(State.WORKING);
    return result;
  }

  /** Gives the registry with the outcome in its status. */
  async test(ref: Ref, image: string): Promise<RegistryRecord> {
    const registry = await this.resources.get(registryKind, ref);
    const [host = ''] = registry.host.split('/');
    if (image ? !scopeCovers(registry.host, parseImageName(image)) : host.startsWith('*')) {
      throw new TorporError({
        code: 'INVALID_ARGUMENT',
        reason: 'IMAGE_OUTSIDE_REGISTRY',
        message: `This login is for ${registry.host}. Name an image there to test it with.`,
      });
    }
    const { signal } = this.background;
    const attempt = (remote: Remote): Promise<unknown> =>
      image ? digestOfTag(remote, parseImageName(image).tag, signal) : checkLogin(remote, signal);
    const remote = image ? this.allowed.remoteOf(image) : this.allowed.anyRemoteAt(host);
    await this.use(registry, remote, attempt, { isTest: true }).catch((error: unknown) => {
      if (stateAfter(error) === undefined) throw error;
    });
    return this.resources.get(registryKind, ref);
  }
}

/** Undefined if the failure says nothing about the login, as when an image is missing. */
function stateAfter(error: unknown): State | undefined {
  if (isLoginRefused(error)) return State.REFUSED;
  return hasReason(error, 'REGISTRY_UNAVAILABLE') ? State.UNREACHABLE : undefined;
}
