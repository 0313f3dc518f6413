import type { MessageInitShape } from '@bufbuild/protobuf';
import type { ReactNode } from 'react';
import { useSearchParams } from 'wouter';
import { ActorState, type SearchActorsRequestSchema } from '#protocol/public';
import { useTemplates, useWorkers } from '../../api/catalog.js';
import {
  AtespaceSelect,
  FilterSelect,
  SearchBox,
  useSearchValue,
  useSettled,
} from '../../components/index.js';
import { formatRef, sentenceCase } from '../../format.js';
import { parseRef } from './typed-values.js';

export type Search = Pick<MessageInitShape<typeof SearchActorsRequestSchema>, 'atespace' | 'filter'>;

const states = Object.keys(ActorState).filter((key) => /^[A-Z]/.test(key) && key !== 'UNSPECIFIED');

/** The search that the address asks for. */
export function useActorSearch(): Search {
  const [parameters] = useSearchParams();
  const read = (name: string): string => parameters.get(name)?.trim() ?? '';
  const sought = parseRef(useSettled(read('name')).toLowerCase(), read('atespace'));
  const state = read('state') as keyof typeof ActorState;
  return {
    atespace: sought.atespace,
    filter: {
      nameContains: sought.name,
      labelSelector: useSettled(read('labels')),
      states: states.includes(state) ? [ActorState[state]] : [],
      template: read('template') ? parseRef(read('template'), sought.atespace) : undefined,
      worker: read('worker'),
    },
  };
}

function useBinding(name: string): { value: string; onChange(value: string): void } {
  const [value, onChange] = useSearchValue(name);
  return { value, onChange };
}

export function ActorFilters(): ReactNode {
  const templates = (useTemplates().data ?? []).map(({ metadata }) => formatRef(metadata));
  const workers = (useWorkers().data ?? []).map(({ metadata }) => formatRef(metadata));
  return (
    <search className="row">
      <SearchBox label="Search by name" {...useBinding('name')} />
      <SearchBox label="Labels, as tier=free" {...useBinding('labels')} />
      <FilterSelect
        label="State"
        all="All states"
        options={states}
        textOf={sentenceCase}
        {...useBinding('state')}
      />
      <AtespaceSelect {...useBinding('atespace')} />
      <FilterSelect label="Template" all="All templates" options={templates} {...useBinding('template')} />
      <FilterSelect label="Worker" all="All workers" options={workers} {...useBinding('worker')} />
    </search>
  );
}
