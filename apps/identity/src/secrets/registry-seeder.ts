import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { globalRef, registryKind } from '#domain';
import { hasCode } from '#errors';
import { Resources } from '#event-store';
import { type Login, plainName } from '#images';
import { readVariable } from '#service-host';
import { Vault } from '#vault';
import { readAuthFile } from './auth-file.js';
import { Registries } from './registries.js';
import { globalPrefixOf, parseValueName } from './value-names.js';

/** The hash keeps apart hosts that differ only in their punctuation. */
const nameOf = (host: string): string =>
  `${plainName(host)}-${createHash('sha256').update(host).digest('hex').slice(0, 6)}`;

/** Another replica that starts has done the same. */
function unlessDone(error: unknown): void {
  if (!hasCode(error, 'ALREADY_EXISTS', 'NOT_FOUND')) throw error;
}

/** Makes the operator's logins equal to its file, at each start. */
@Injectable()
export class RegistrySeeder implements OnApplicationBootstrap {
  constructor(
    private readonly registries: Registries,
    private readonly resources: Resources,
    private readonly vault: Vault,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    const file = readVariable('TORPOR_REGISTRY_AUTH_FILE');
    const logins = file ? readAuthFile(file) : new Map<string, Login>();
    for (const [host, login] of logins) await this.seed(host, login).catch(unlessDone);

    const wanted = [...logins.keys()].map(nameOf);
    for (const stored of await this.vault.namesUnder(globalPrefixOf(registryKind))) {
      const { identity } = parseValueName(stored);
      if (!wanted.includes(identity.name)) await this.registries.delete(identity).catch(unlessDone);
    }
  }

  private async seed(host: string, login: Login): Promise<void> {
    const ref = globalRef(nameOf(host));
    if (!(await this.resources.find(registryKind, ref))) await this.registries.create(ref, host, login);
    else if (!isDeepStrictEqual((await this.registries.read(ref)).login, login))
      await this.registries.replaceLogin(ref, login);
  }
}
