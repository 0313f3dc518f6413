import { join } from 'node:path';
import { Module, type OnModuleInit } from '@nestjs/common';
import { consolePath } from '#console-links';
import { readVariable } from '#service-host';
import { packageRoot } from '#toolchain';
import { HttpRoutes } from '../http-routes.js';
import { consolePages } from './console-pages.js';

@Module({})
export class ConsoleModule implements OnModuleInit {
  constructor(private readonly routes: HttpRoutes) {}

  onModuleInit(): void {
    const bundle = join(packageRoot(), 'dist/apps/console');
    this.routes.set(consolePath, consolePages({ bundle, links: readVariable('TORPOR_CONSOLE_LINKS') }));
    for (const path of ['/', consolePath.slice(0, -1)])
      this.routes.set(path, (_request, response) => response.writeHead(302, { location: consolePath }).end());
  }
}
