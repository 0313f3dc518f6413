import type { Command } from 'commander';

export function registerCheckCommands(_program: Command): void {}
