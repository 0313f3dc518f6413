import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import { firstExcess, RightsLost } from '#access';
import {
  Access,
  type Authentication,
  Authenticator,
  anonymousPrincipal,
  type Credential,
  certificateCredential,
  Denials,
  nodeOf,
  nodeUriPrefix,
  principalOfCertificate,
  rootPrincipal,
  watchAccess,
} from '#authentication';
import { present } from '#domain';
import { hasReason, TorporError } from '#errors';
import { Resources } from '#event-store';
import { Control } from '#protocol';
import { CallerRates } from '#rate-limit';
import { readVariable } from '#service-host';
import type { ApiCall } from '../transport/api-call.js';
import { attemptOf } from './attempt.js';
import { bearerTokenOf } from './call-origin.js';

type Proof = { credential: Credential; authentication: Authentication };

/** Finds out who makes a call, and counts it towards their rate limit. */
@Injectable()
export class Callers {
  private readonly rates = new CallerRates('apiCalls', readVariable('TORPOR_API_RATE_LIMIT'), rootPrincipal);

  constructor(
    private readonly authenticator: Authenticator,
    private readonly resources: Resources,
    private readonly denials: Denials,
  ) {}

  admitAnonymous(call: ApiCall): void {
    this.rates.countAnonymous(call.peerAddress);
    call.principal = anonymousPrincipal;
  }

  async identifyUser(call: ApiCall): Promise<Access> {
    const proof = await this.rates.countAuthenticated(
      call.peerAddress,
      () => this.proofOf(call),
      ({ authentication }) => authentication.principal,
    );
    call.principal = proof.authentication.principal;
    call.access = new Access(proof.authentication, this.resources);
    if (call.stream) this.watch(call, proof);
    return call.access;
  }

  async identifyNodeAgent(call: ApiCall): Promise<void> {
    call.principal = await this.rates.countAuthenticated(
      call.peerAddress,
      async () => certifiedName(call) ?? (await this.proofOf(call)).authentication.principal,
      (principal) => principal,
    );
    if (nodeOf(call.principal)) return;
    throw new TorporError({
      code: 'PERMISSION_DENIED',
      reason: 'NOT_A_NODE_AGENT',
      message: `${call.method.name} is for node agents. Call the TLS port with a client certificate for ${nodeUriPrefix}NODE.`,
    });
  }

  /** A certificate that is some user's comes before a token. */
  private async proofOf(call: ApiCall): Promise<Proof> {
    const certified = certifiedName(call);
    if (!certified && call.method === Control.method.mintActorCertificate) throw certificateMissing(call);
    const token = bearerTokenOf(call);
    if (certified && !nodeOf(certified)) {
      try {
        return await this.prove(call, present(certificateCredential(present(call.clientCertificate))));
      } catch (error) {
        if (!token || !hasReason(error, 'CERTIFICATE_UNKNOWN')) throw error;
      }
    }
    if (token) return this.prove(call, { token });
    if (!certified) throw tokenMissing();
    call.principal = certified;
    throw onlyANodeAgent();
  }

  private async prove({ peerAddress }: ApiCall, credential: Credential): Promise<Proof> {
    return { credential, authentication: await this.authenticator.authenticate(credential, peerAddress) };
  }

  /** A stream may show whatever its caller could see at its start, so the loss of any right ends it. */
  private watch(call: ApiCall, proof: Proof): void {
    const stream = present(call.stream);
    let { grants } = proof.authentication;
    const stop = watchAccess(this.authenticator, {
      ...proof,
      source: call.peerAddress,
      check(now) {
        const isSame = now.userUid === proof.authentication.userUid;
        if (isSame && isDeepStrictEqual(now.grants, grants)) return;
        if (!isSame || firstExcess(now.grants, proof.authentication.grants))
          throw new RightsLost(call.principal);
        grants = now.grants;
      },
      end: (reason) => {
        stream.abort(reason);
        void this.denials.note(reason, attemptOf(call));
      },
    });
    if (stream.signal.aborted) stop();
    else stream.signal.addEventListener('abort', stop, { once: true });
  }
}

const certifiedName = ({ clientCertificate }: ApiCall): string | undefined =>
  clientCertificate && principalOfCertificate(clientCertificate);

const certificateMissing = ({ method }: ApiCall): TorporError =>
  new TorporError({
    code: 'UNAUTHENTICATED',
    reason: 'CERTIFICATE_MISSING',
    message: `${method.name} needs a trusted client certificate with a URI name, on the TLS port.`,
  });

const tokenMissing = (): TorporError =>
  new TorporError({
    code: 'UNAUTHENTICATED',
    reason: 'TOKEN_MISSING',
    message: 'This call needs the header "authorization: Bearer TOKEN".',
  });

const onlyANodeAgent = (): TorporError =>
  new TorporError({
    code: 'PERMISSION_DENIED',
    reason: 'NODE_AGENT_ONLY',
    message: "A node agent's certificate is good for WorkerService alone. Send a user's token.",
  });
