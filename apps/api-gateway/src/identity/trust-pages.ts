import type { RequestListener } from 'node:http';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { Bus, explained } from '#messaging';
import { TrustService } from '#protocol';
import { HttpRoutes } from '../http-routes.js';

const { getTokenIssuer, getActorAuthority } = TrustService.method;
const keySetPath = '/.well-known/jwks.json';
const json = 'application/json';

/** A new key signs at once, so no cache on the way may answer for a page. */
const page =
  (contentType: string, content: () => Promise<string>): RequestListener =>
  async (_request, response) => {
    try {
      const body = await content();
      response.writeHead(200, { 'content-type': contentType, 'cache-control': 'no-cache' }).end(body);
    } catch (error) {
      const { code, message } = explained(error);
      response.writeHead(code === 'UNAVAILABLE' ? 503 : 500, { 'content-type': json });
      response.end(JSON.stringify({ code: code.toLowerCase(), message }));
    }
  };

/** Publishes what a third party needs to verify an actor's token or certificate. */
@Injectable()
export class TrustPages implements OnModuleInit {
  constructor(
    private readonly routes: HttpRoutes,
    private readonly bus: Bus,
  ) {}

  onModuleInit(): void {
    const keySet = async (): Promise<string> => (await this.bus.call(getTokenIssuer, {})).keySet;
    const authority = async (): Promise<string> => (await this.bus.call(getActorAuthority, {})).pem;
    const discovery = (): Promise<string> => this.discovery();
    this.routes.set('/.well-known/openid-configuration', page(json, discovery));
    this.routes.set(keySetPath, page(json, keySet));
    this.routes.set('/.well-known/actor-ca.pem', page('application/x-pem-file', authority));
  }

  private async discovery(): Promise<string> {
    const { issuer, algorithms } = await this.bus.call(getTokenIssuer, {});
    return JSON.stringify({
      issuer,
      jwks_uri: issuer.replace(/\/$/, '') + keySetPath,
      response_types_supported: ['id_token'],
      subject_types_supported: ['public'],
      id_token_signing_alg_values_supported: algorithms,
    });
  }
}
