import { Module } from '@nestjs/common';
import { Processes } from './processes.js';
import { StatusController } from './status.controller.js';

@Module({ controllers: [StatusController], providers: [Processes] })
export class OperationsModule {}
