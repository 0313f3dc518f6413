import { create } from '@bufbuild/protobuf';
import { timestampNow } from '@bufbuild/protobuf/wkt';
import { Controller } from '@nestjs/common';
import { wildcard } from '#access';
import {
  credentialExpired,
  Entitlements,
  hashOfToken,
  isSameSecret,
  nameOfToken,
  rootPrincipal,
} from '#authentication';
import { globalRef, hasExpired, hasToken, identityOf, tokenKind, userKind } from '#domain';
import { TorporError } from '#errors';
import { Resources } from '#event-store';
import { Handles, type Reply } from '#messaging';
import { type AuthenticateRequest, AuthenticationService, LoginSchema, type UserRecord } from '#protocol';
import { readVariable } from '#service-host';
import { Logins } from './logins.js';
import { OidcVerifier } from './oidc-verifier.js';

const { authenticate } = AuthenticationService.method;

type Response = Reply<typeof authenticate>;
type Proof = { user: UserRecord } & Pick<Response, 'credential' | 'tokenName' | 'expireTime'>;

const root: Response = {
  principal: rootPrincipal,
  credential: 'root token',
  grants: [{ resource: wildcard, verbs: [wildcard] }],
};

/** Keeps nothing: each answer is read from the log, so every replica gives the same. */
@Controller()
export class AuthenticationController {
  private readonly rootToken = readVariable('TORPOR_ROOT_TOKEN');
  private readonly oidc = OidcVerifier.configured();

  constructor(
    private readonly resources: Resources,
    private readonly logins: Logins,
  ) {}

  @Handles(authenticate)
  async authenticate({ token, certificateUri }: AuthenticateRequest): Promise<Response> {
    if (this.rootToken && isSameSecret(token, this.rootToken)) return root;
    const { user, ...proof } = await (certificateUri
      ? this.byCertificate(certificateUri)
      : this.byBearer(token));
    const { name, uid } = identityOf(user);
    const grants = await new Entitlements(this.resources).grantsOf(user.attachments);
    return { ...proof, principal: `user:${name}`, user: name, userUid: uid, grants };
  }

  private async byBearer(bearer: string): Promise<Proof> {
    const name = nameOfToken(bearer);
    if (name) return this.byToken(name, bearer);
    if (!this.oidc || bearer.split('.').length !== 3) throw invalidToken();
    const { issuer, subject, expireTime } = await this.oidc.verify(bearer);
    const user = await this.logins.userOf(create(LoginSchema, { issuer, subject }));
    if (user) return { user, credential: 'oidc', expireTime };
    throw nobodys('OIDC_SUBJECT_UNKNOWN', `the OIDC subject ${JSON.stringify(subject)}`);
  }

  private async byToken(tokenName: string, secret: string): Promise<Proof> {
    const token = await this.resources.find(tokenKind, globalRef(tokenName));
    if (!token || !isSameSecret(hashOfToken(secret), token.sha256)) throw invalidToken();
    if (hasExpired(token, timestampNow())) throw credentialExpired();
    const user = await this.resources.find(userKind, { ...globalRef(token.user), uid: token.userUid });
    if (!user || !hasToken(user, tokenName)) throw invalidToken();
    return { user, credential: 'token', tokenName, expireTime: token.expireTime };
  }

  private async byCertificate(subject: string): Promise<Proof> {
    const user = await this.logins.userOf(create(LoginSchema, { subject }));
    if (user) return { user, credential: 'certificate' };
    throw nobodys('CERTIFICATE_UNKNOWN', `the certificate URI ${JSON.stringify(subject)}`);
  }
}

const invalidToken = (): TorporError =>
  new TorporError({
    code: 'UNAUTHENTICATED',
    reason: 'TOKEN_INVALID',
    message:
      'The token is not valid, or has been revoked. Ask an administrator for another. ' +
      'The root token of "torpor up" is in connection.json, in the data directory.',
  });

const nobodys = (reason: string, login: string): TorporError =>
  new TorporError({
    code: 'UNAUTHENTICATED',
    reason,
    message: `No user has ${login}. Ask an administrator to add it to one.`,
  });
