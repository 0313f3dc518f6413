import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { packageRoot } from '#toolchain';
import { HttpRoutes } from './http-routes.js';

/** Publishes the description of the HTTP API. It is the same for every installation, so it needs no token. */
@Injectable()
export class OpenApiPage implements OnModuleInit {
  constructor(private readonly routes: HttpRoutes) {}

  async onModuleInit(): Promise<void> {
    const document = await readFile(join(packageRoot(), 'proto/openapi.json'));
    const headers = { 'content-type': 'application/json', 'cache-control': 'no-cache' };
    this.routes.set('/openapi.json', (_request, response) => response.writeHead(200, headers).end(document));
  }
}
