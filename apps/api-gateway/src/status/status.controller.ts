import { Controller } from '@nestjs/common';
import { Handles } from '#messaging';
import { type GetStatusResponse, StatusService } from '#protocol';
import { operationsPages } from '#service-host';
import { Scrapers } from '../access/scrapers.js';
import { HttpRoutes } from '../http-routes.js';
import { Processes } from './processes.js';

@Controller()
export class StatusController {
  constructor(
    private readonly processes: Processes,
    routes: HttpRoutes,
    scrapers: Scrapers,
  ) {
    for (const [path, page] of operationsPages(() => processes.metrics()))
      routes.set(path, path === '/metrics' ? scrapers.guard(page) : page);
  }

  @Handles(StatusService.method.getStatus)
  get(): Promise<GetStatusResponse> {
    return this.processes.status();
  }
}
