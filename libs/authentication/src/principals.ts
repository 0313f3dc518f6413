import { formatRef, type Ref } from '#domain';

export const rootPrincipal = 'root';
export const anonymousPrincipal = 'anonymous';

/** For what an actor does itself. */
export const actorPrincipal = (actor: Ref): string => `actor:${formatRef(actor)}`;
