import { Module } from '@nestjs/common';
import { AccessModule } from '../access/access.module.js';
import { Processes } from './processes.js';
import { StatusController } from './status.controller.js';

@Module({ imports: [AccessModule], controllers: [StatusController], providers: [Processes] })
export class StatusModule {}
