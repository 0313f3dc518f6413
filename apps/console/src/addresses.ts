import { useParams } from 'wouter';
import { formatRef, type Ref } from './format.js';

export const actorPath = (ref: Ref | undefined): string => `/actors/${formatRef(ref)}`;

export const templatePath = (ref: Ref | undefined): string => `/templates/${formatRef(ref)}`;

export const stackPath = (ref: Ref | undefined): string => `/stacks/${formatRef(ref)}`;

export const actorsPath = (filter: Record<string, string>): string =>
  `/actors?${new URLSearchParams(filter)}`;

/** What the address of a page about one resource names. */
export function useAddress(): { ref: Ref; tab: string } {
  const { atespace = '', name = '', tab = '' } = useParams<Partial<Ref> & { tab?: string }>();
  return { ref: { atespace, name }, tab };
}
