import { CreateTokenResponseSchema, type Token, TokenSchema } from '#protocol';
import { listAll } from '#sdk';
import { badInput } from '../bad-input.js';
import { examples } from '../commands/examples.js';
import { eachNamed, run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { duration, wholeSeconds } from '../flags/durations.js';
import { showSecret } from '../output/show-secret.js';
import { formatAge } from '../output/units.js';
import type { Kind } from './kind.js';

type TokenFlags = Flags & { user?: string; ttl?: number; description?: string };

const parseTtl = duration({ longest: '3650d', examples: '30m, 12h or 90d' });

function expiryOf({ expireTime }: Token): string {
  if (!expireTime) return 'never';
  const seconds = Number(expireTime.seconds) - Date.now() / 1000;
  return seconds > 0 ? formatAge(seconds) : 'expired';
}

/** The server would repeat a name in its answer and its audit record. */
function checkedName(name: string): string {
  if (!name.startsWith('torpor_')) return name;
  throw badInput(
    "That is a token's secret. Give its name, which is the part between its first two underscores.",
  );
}

const createToken = run<TokenFlags>(async (session) => {
  const { user, ttl, description } = session.flags;
  const response = await session.client.access.createToken({
    user,
    ttlSeconds: wholeSeconds(ttl),
    description,
  });
  await showSecret(
    session,
    CreateTokenResponseSchema,
    response,
    `token ${response.token?.metadata?.name} created`,
  );
});

export const token: Kind<Token> = {
  schema: TokenSchema,
  noun: 'token',
  aliases: ['tokens'],
  summary: "a user's credential",
  scoped: false,
  columns: {
    USER: ({ user }) => user,
    'EXPIRES-IN': expiryOf,
    DESCRIPTION: ({ description }) => description,
  },
  get: async ({ access }, { name }) => (await access.getToken({ name: checkedName(name) })).token,
  delete: async ({ access }, { name }) => (await access.revokeToken({ name: checkedName(name) })).token,
  list: {
    key: 'tokens',
    items: ({ access }, { user }: TokenFlags) => listAll(access.listTokens, { user }),
  },
  commands(on) {
    on('get').option('--user <name>', "list only this user's");
    on('create')
      .requiredOption('--user <name>', 'whose it is')
      .option('--ttl <time>', 'how long it is valid (default: until it is revoked)', parseTtl)
      .option('--description <text>', 'what it is for')
      .addHelpText('after', examples('create token --user alice --ttl 90d > alice.token'))
      .action(createToken);
    on('revoke')
      .argument('<name...>')
      .addHelpText('after', examples('revoke token 3f9c0d1e2a4b5c6d'))
      .action(
        eachNamed(token, 'revoked', async ({ client, flags }, ref) => token.delete?.(client, ref, flags)),
      );
  },
};
