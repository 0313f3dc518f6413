import { create } from '@bufbuild/protobuf';
import { Controller } from '@nestjs/common';
import { Audit } from '#audit';
import {
  identityOf,
  preconditionFailed,
  present,
  type Ref,
  refOf,
  registryKind,
  registryView,
} from '#domain';
import { Resources } from '#event-store';
import { parseRegistryScope } from '#images';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { Registries } from './registries.js';

const { createRegistry, updateRegistry, deleteRegistry } = pb.RegistryService.method;
const { readRegistryLogin, noteRegistryStatus } = pb.RegistryLoginService.method;

function tenantsOwn(registry: Ref | undefined): Ref {
  if (registry?.atespace) return refOf(registry);
  throw preconditionFailed(
    'REGISTRY_IS_SEEDED',
    "A registry without an atespace is the operator's. Name an atespace, or change TORPOR_REGISTRY_AUTH_FILE and restart.",
  );
}

@Controller()
export class RegistriesController {
  constructor(
    private readonly registries: Registries,
    private readonly resources: Resources,
    private readonly audit: Audit,
  ) {}

  @Handles(createRegistry)
  async create({ registry, login }: pb.CreateRegistryRequest): Promise<Reply<typeof createRegistry>> {
    const { metadata, host } = present(registry);
    const created = await this.registries.create(refOf(metadata), parseRegistryScope(host), present(login));
    return { registry: registryView(created) };
  }

  @Handles(updateRegistry)
  async update({ registry, login }: pb.UpdateRegistryRequest): Promise<Reply<typeof updateRegistry>> {
    return {
      registry: registryView(await this.registries.replaceLogin(tenantsOwn(registry), present(login))),
    };
  }

  @Handles(deleteRegistry)
  async delete({ registry }: pb.DeleteRegistryRequest): Promise<Reply<typeof deleteRegistry>> {
    return { registry: registryView(await this.registries.delete(tenantsOwn(registry))) };
  }

  @Handles(readRegistryLogin)
  async read({ registry }: pb.ReadRegistryLoginRequest): Promise<Reply<typeof readRegistryLogin>> {
    const identity = identityOf({ metadata: registry });
    const found = await this.registries.read(identity);
    await this.audit.record({
      action: 'use',
      resource: registryKind.name,
      resourceRef: identity.name,
      atespace: identity.atespace,
      outcome: 'success',
    });
    return found;
  }

  @Handles(noteRegistryStatus)
  async note({ registry, valueId, status }: pb.NoteRegistryStatusRequest): Promise<void> {
    await this.resources.changeIfPresent(registryKind, identityOf({ metadata: registry }), (record) =>
      record.valueId === valueId ? [create(pb.RegistryCheckedSchema, { status })] : [],
    );
  }
}
