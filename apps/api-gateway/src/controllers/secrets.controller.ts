import { Controller } from '@nestjs/common';
import {
  configMapKind,
  present,
  type Ref,
  refOf,
  secretKind,
  type ValueSetKind,
  valueSetView,
} from '#domain';
import { Resources } from '#event-store';
import { Bus, currentPrincipal, Handles, type Reply } from '#messaging';
import { Catalog, configMapListing, secretListing } from '#projections';
import * as pb from '#protocol';
import { RateLimiter } from '#rate-limit';
import { readVariable } from '#service-host';
import { paged } from '../paging.js';
import { Forwards } from './forwards.js';

const { getSecret, listSecrets, listSecretVersions, revealSecret, ...secretCommands } =
  pb.SecretService.method;
const { listConfigMaps, listConfigMapVersions, ...configMapCommands } = pb.ConfigMapService.method;

/** Answers what needs no values. Those are identity's alone. */
@Controller()
@Forwards(...Object.values(secretCommands), ...Object.values(configMapCommands))
export class SecretsController {
  private readonly reveals: RateLimiter;

  constructor(
    readonly bus: Bus,
    private readonly resources: Resources,
    private readonly catalog: Catalog,
  ) {
    const perMinute = readVariable('TORPOR_REVEALS_PER_MINUTE');
    this.reveals = new RateLimiter({ name: 'reveals', perSecond: perMinute / 60, burst: perMinute });
  }

  @Handles(getSecret)
  async get({ secret }: pb.GetSecretRequest): Promise<Reply<typeof getSecret>> {
    return { secret: valueSetView(await this.resources.get(secretKind, refOf(secret))) };
  }

  @Handles(revealSecret)
  async reveal(request: pb.RevealSecretRequest): Promise<Reply<typeof revealSecret>> {
    this.reveals.take(currentPrincipal());
    return this.bus.call(revealSecret, request);
  }

  @Handles(listSecrets)
  async list(request: pb.ListSecretsRequest): Promise<Reply<typeof listSecrets>> {
    const page = await paged(
      request,
      (query) => this.catalog.page(secretListing, query),
      (record) => valueSetView(record),
    );
    return { secrets: page.items, nextPageToken: page.nextPageToken };
  }

  @Handles(listConfigMaps)
  async listMaps(request: pb.ListConfigMapsRequest): Promise<Reply<typeof listConfigMaps>> {
    const page = await paged(
      request,
      (query) => this.catalog.page(configMapListing, query),
      (record) => valueSetView(record),
    );
    return { configMaps: page.items, nextPageToken: page.nextPageToken };
  }

  @Handles(listSecretVersions)
  async listVersions({ secret }: pb.ListSecretVersionsRequest): Promise<Reply<typeof listSecretVersions>> {
    return { versions: await this.versionsOf(secretKind, refOf(secret)) };
  }

  @Handles(listConfigMapVersions)
  async listMapVersions({
    configMap,
  }: pb.ListConfigMapVersionsRequest): Promise<Reply<typeof listConfigMapVersions>> {
    return { versions: await this.versionsOf(configMapKind, refOf(configMap)) };
  }

  private async versionsOf(kind: ValueSetKind, ref: Ref): Promise<pb.ValueVersion[]> {
    return (await this.resources.get(kind, ref)).versions.map(({ version }) => present(version));
  }
}
