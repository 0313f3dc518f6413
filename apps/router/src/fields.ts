import { type Fields, isTimerHeader, without, endToEnd as withoutHopByHop } from '#http-fields';

export const tokenHeader = 'torpor-token';

/** Drops the token, what would pass for a timer's, and what concerns one connection alone. */
export const endToEnd = (fields: Fields): Fields =>
  without(withoutHopByHop(fields), [tokenHeader]).filter(([name]) => !isTimerHeader(name));
