import type { RequestListener } from 'node:http';
import { Global, Injectable, Module } from '@nestjs/common';

/**
 * The plain pages beside the API on the HTTP port, by path. They are served for GET, and the access rules do not
 * cover them. The console's gets every request below its path.
 */
@Injectable()
export class HttpRoutes extends Map<string, RequestListener> {}

@Global()
@Module({ providers: [HttpRoutes], exports: [HttpRoutes] })
export class HttpRoutesModule {}
