import { Module } from '@nestjs/common';
import { ValueStore } from '../secrets/value-store.js';
import { BlueprintsController } from './blueprints.controller.js';
import { CallsController } from './calls.controller.js';

@Module({ controllers: [BlueprintsController, CallsController], providers: [ValueStore] })
export class BlueprintsModule {}
