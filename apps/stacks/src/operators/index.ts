import { Inventory } from './inventory.js';
import { MemberOperator } from './members.js';
import { Operators, registered } from './registry.js';
import { TimerOperator } from './timers.js';
import { ConfigMapOperator, SecretOperator } from './value-sets.js';
import { VolumeOperator } from './volumes.js';

/** One for each of `stackParts`. */
const operators = [SecretOperator, ConfigMapOperator, VolumeOperator, MemberOperator, TimerOperator];

export const operatorProviders = [
  Inventory,
  Operators,
  ...operators,
  { provide: registered, inject: operators, useFactory: (...all: unknown[]) => all },
];
