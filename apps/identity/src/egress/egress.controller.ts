import { createHash } from 'node:crypto';
import { create, toBinary } from '@bufbuild/protobuf';
import { timestampMs } from '@bufbuild/protobuf/wkt';
import { Controller } from '@nestjs/common';
import { PublicKey } from '@peculiar/x509';
import { Audit } from '#audit';
import { actorPrincipal } from '#authentication';
import { identityOf, isGoldenActor, isPinned, present, templateKind, templateSettingsFor } from '#domain';
import { hostnameOf, Policy } from '#egress';
import { TorporError } from '#errors';
import { Resources, requirePlacedOnCaller } from '#event-store';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { Authorities } from '../certificates/authorities.js';
import { Credentials } from './credentials.js';

const method = pb.EgressService.method;

/** Settings can be applied only once their template exists, by when its golden build has begun. */
const settingsExpectedMs = 3000;

const awaitsSettings = (actor: pb.ActorRecord, template: pb.TemplateRecord | undefined): boolean =>
  isGoldenActor(actor) &&
  template !== undefined &&
  !template.settings &&
  Date.now() - timestampMs(present(template.metadata?.createTime)) < settingsExpectedMs;

const rulesOf = (actor: pb.ActorRecord, template: pb.TemplateRecord | undefined): pb.GetEgressRulesResponse =>
  create(pb.GetEgressRulesResponseSchema, {
    own: actor.egressPolicy,
    inStack: actor.stack !== undefined,
    templateRules: templateSettingsFor(actor, template)?.egress?.rules,
  });

/** Another atespace lends its secrets through its template, and so for no longer than that exists. */
function lenderOf(actor: pb.ActorRecord, template: pb.TemplateRecord | undefined): string | undefined {
  const { atespace } = identityOf(present(actor.template));
  return isPinned(actor, template) || atespace === identityOf(actor).atespace ? atespace : undefined;
}

/** Serves the workers' egress proxies, each for the actors that are placed on it. */
@Controller()
export class EgressController {
  constructor(
    private readonly resources: Resources,
    private readonly authorities: Authorities,
    private readonly credentials: Credentials,
    private readonly audit: Audit,
  ) {}

  @Handles(method.getEgressRules)
  async getRules(request: pb.GetEgressRulesRequest): Promise<Reply<typeof method.getEgressRules>> {
    const actor = await requirePlacedOnCaller(this.resources, request, { orAsleepWithConnections: true });
    const template = await this.templateOf(actor);
    if (awaitsSettings(actor, template)) {
      const message = 'The template is new, and its settings may be yet to come.';
      throw new TorporError({ code: 'FAILED_PRECONDITION', reason: 'SETTINGS_EXPECTED', message });
    }
    const rules = rulesOf(actor, template);
    const revision = createHash('sha256')
      .update(toBinary(pb.GetEgressRulesResponseSchema, rules))
      .digest('base64');
    return revision === request.knownRevision ? { revision } : { ...rules, revision };
  }

  /** What a worker gets follows from the rules in the log: it cannot name a secret. */
  @Handles(method.getEgressCredentials)
  async getCredentials(
    request: pb.GetEgressCredentialsRequest,
  ): Promise<Reply<typeof method.getEgressCredentials>> {
    const record = await requirePlacedOnCaller(this.resources, request);
    const template = await this.templateOf(record);
    const { hostname } = request;
    const actor = identityOf(record);
    const headers = new Policy(rulesOf(record, template))
      .injectionsFor(request)
      .map(({ owner, credential }) => {
        const atespace = owner === 'actor' ? actor.atespace : lenderOf(record, template);
        return this.credentials.headerFor({ actor, hostname, atespace, credential });
      });
    return { headers: await Promise.all(headers) };
  }

  @Handles(method.issueEgressCertificate)
  async issueCertificate(
    request: pb.IssueEgressCertificateRequest,
  ): Promise<Reply<typeof method.issueEgressCertificate>> {
    await requirePlacedOnCaller(this.resources, request);
    const key = new PublicKey(new Uint8Array(request.publicKey));
    return {
      certificate: await this.authorities.egress.issueForHost(key, present(hostnameOf(request.hostname))),
    };
  }

  @Handles(method.reportEgressDenial)
  async reportDenial(request: pb.ReportEgressDenialRequest): Promise<void> {
    const actor = identityOf(await requirePlacedOnCaller(this.resources, request));
    const { hostname, port, reason, message } = request;
    await this.audit.record({
      principal: actorPrincipal(actor),
      action: 'connect',
      resource: 'egress-policy',
      resourceRef: actor.name,
      atespace: actor.atespace,
      outcome: 'denied',
      message,
      metadata: { hostname, port: String(port), reason },
    });
  }

  private templateOf(actor: pb.ActorRecord): Promise<pb.TemplateRecord | undefined> {
    return this.resources.find(templateKind, identityOf(present(actor.template)));
  }
}
