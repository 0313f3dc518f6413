import { type Fields, without, endToEnd as withoutHopByHop } from '#http-fields';

export const tokenHeader = 'torpor-token';

/** Drops the token, and what concerns one connection alone. */
export const endToEnd = (fields: Fields): Fields => without(withoutHopByHop(fields), [tokenHeader]);
