import { create } from '@bufbuild/protobuf';
import type { Command } from 'commander';
import { type ActorFilter, ActorFilterSchema, ActorState } from '#protocol';
import { badInput } from '../bad-input.js';
import { parseRef } from '../commands/names.js';
import type { Flags } from '../commands/session.js';
import type { Ref } from '../kinds/kind.js';
import { filterOptions } from './options.js';

type FilterFlag = keyof typeof filterOptions;

export type FilterFlags = Flags & Partial<Record<FilterFlag, string>>;

export const givenFilters = (flags: FilterFlags): FilterFlag[] =>
  (Object.keys(filterOptions) as FilterFlag[]).filter((flag) => flags[flag] !== undefined);

const stateNames = Object.keys(ActorState).filter((name) => /^(?!UNSPECIFIED)[A-Z]+$/.test(name));

function stateOf(text: string): ActorState {
  const name = text.trim().toUpperCase();
  if (stateNames.includes(name)) return ActorState[name as keyof typeof ActorState];
  throw badInput(`${JSON.stringify(text)} is not a state. Use ${stateNames.join(', ').toLowerCase()}.`);
}

export function templateOf(text: string, atespace: string | undefined): Ref {
  const ref = parseRef(text, atespace);
  if (ref.atespace) return ref;
  throw badInput(`Say which atespace the template "${text}" is in: write ATESPACE/${text}.`);
}

export function filterOf(flags: FilterFlags): ActorFilter {
  // As from a shell variable that is not set.
  const blank = givenFilters(flags).find((flag) => flags[flag]?.trim() === '');
  if (blank) throw badInput(`--${blank} is empty. Give it a value, or leave it out.`);
  const { selector, prefix, contains, state, template, worker, atespace } = flags;
  return create(ActorFilterSchema, {
    labelSelector: selector,
    namePrefix: prefix,
    nameContains: contains,
    states: state?.split(',').map(stateOf),
    template: template === undefined ? undefined : templateOf(template, atespace),
    worker,
  });
}

/** Fails if the command has any of these options. */
export function refuseOptions(flags: object, names: string[], because: string): void {
  const given = names.find((name) => Reflect.get(flags, name) !== undefined);
  if (given) throw badInput(`--${given.replace(/[A-Z]/g, (c) => `-${c.toLowerCase()}`)} ${because}`);
}

export const namesOf = (command: Command): string[] => command.processedArgs.flat();
