import { misconfigured, TorporError } from '#errors';
import { isRegistry, localRegistry, parseImageName } from './image-name.js';

/** A repository that the operator lets the server reach. Only `AllowedRegistries` makes one. */
export type Remote = { registry: string; repository: string; plainHttp: boolean; login?: Login };

export type Login = { username: string; password: string };

type Entry = { registry: string; prefix: string; plainHttp: boolean };

function parseEntry(text: string): Entry {
  const [, scheme, registry = '', path = ''] =
    /^(?:(https?):\/\/)?([^/]+)((?:\/[-\w.]+)*)\/?$/.exec(text) ?? [];
  if (isRegistry(registry))
    return { registry: registry.toLowerCase(), prefix: `${path}/`, plainHttp: scheme === 'http' };
  throw misconfigured(
    'each entry of TORPOR_REGISTRIES is [http://]HOST[:PORT][/PATH], with a dot ' +
      'or a port in its host and no password, as in "docker.io,ghcr.io/acme"',
  );
}

/** The operator's list of registries, as TORPOR_REGISTRIES gives it. */
export class AllowedRegistries {
  private readonly entries: Entry[];

  constructor(list: string) {
    this.entries = (list.match(/[^\s,]+/g) ?? []).map(parseEntry);
  }

  /** Where to try a login, which needs no image. */
  anyRemoteAt(registry: string): Remote {
    const entry = this.entries.find((allowed) => allowed.registry === registry);
    if (entry) return this.remoteOf(`${registry}${entry.prefix}login-test`);
    throw new TorporError({
      code: 'FAILED_PRECONDITION',
      reason: 'REGISTRY_NOT_ALLOWED',
      message: `Torpor may not reach ${registry}. The operator can allow that in TORPOR_REGISTRIES.`,
    });
  }

  remoteOf(name: string): Remote {
    const { registry, repository } = parseImageName(name);
    if (registry === localRegistry) {
      throw new TorporError({
        code: 'FAILED_PRECONDITION',
        reason: 'IMAGE_NOT_FOUND',
        message:
          `The store lacks the image ${name}. ` +
          'Store it with "torpor image pack" or "torpor image import", and use the reference that this prints.',
      });
    }
    const entry = this.entries.find(
      (allowed) => allowed.registry === registry && `/${repository}/`.startsWith(allowed.prefix),
    );
    if (entry) return { registry, repository, plainHttp: entry.plainHttp };
    throw new TorporError({
      code: 'FAILED_PRECONDITION',
      reason: 'REGISTRY_NOT_ALLOWED',
      message:
        `The image ${name} is not in the store, and Torpor may not pull it. The operator can ` +
        `allow that by starting Torpor with TORPOR_REGISTRIES=${registry} (http://${registry} for plain HTTP). ` +
        'Or store the image with "torpor image import".',
    });
  }
}
