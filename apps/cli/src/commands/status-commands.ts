import type { Command } from 'commander';

export function registerStatusCommands(_program: Command): void {}
