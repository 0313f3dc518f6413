import { type Fields, without, endToEnd as withoutHopByHop } from '#http-fields';

export const tokenHeader = 'torpor-token';

/** Only a timer sends these. To a CGI or WSGI program, other marks read as the hyphen does. */
const timerHeader = /^torpor[^a-z0-9]timer[^a-z0-9]/i;

/** Drops the token, what would pass for a timer's, and what concerns one connection alone. */
export const endToEnd = (fields: Fields): Fields =>
  without(withoutHopByHop(fields), [tokenHeader]).filter(([name]) => !timerHeader.test(name));
