import {
  type Attachment,
  CreateUserRequestSchema,
  type OidcIdentity,
  type User,
  UserSchema,
} from '#protocol';
import { listAll } from '#sdk';
import { badInput } from '../bad-input.js';
import { examples } from '../commands/examples.js';
import { repeatedOption } from '../commands/options.js';
import { eachNamed } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import type { Writable } from './kind.js';

type UserFlags = Flags & { policy?: string[]; oidc?: string[]; certificate?: string[] };

function parseAttachment(text: string): Pick<Attachment, 'policy' | 'atespace'> {
  const [, policy, atespace = ''] = /^([^@]+)(?:@([^@]+))?$/.exec(text) ?? [];
  if (policy) return { policy, atespace };
  throw badInput(`--policy ${JSON.stringify(text)} is not POLICY or POLICY@ATESPACE.`);
}

/** An issuer's URL has no fragment, so the first "#" ends it. */
function parseOidc(text: string): Pick<OidcIdentity, 'issuer' | 'subject'> {
  const [, issuer, subject] = /^([^#]+)#(.+)$/s.exec(text) ?? [];
  if (issuer && subject) return { issuer, subject };
  throw badInput(`--oidc ${JSON.stringify(text)} is not ISSUER#SUBJECT.`);
}

export const user: Writable<User> = {
  schema: UserSchema,
  noun: 'user',
  aliases: ['users'],
  summary: 'a person or program that calls Torpor',
  scoped: false,
  columns: {
    POLICIES: ({ policies }) =>
      policies.map(({ policy, atespace }) => (atespace ? `${policy}@${atespace}` : policy)).join(','),
    LOGINS: ({ oidcIdentities, certificateUris }) =>
      [...oidcIdentities.map(({ issuer, subject }) => `${issuer}#${subject}`), ...certificateUris].join(','),
  },
  get: async ({ access }, { name }) => (await access.getUser({ name })).user,
  delete: async ({ access }, { name }) => (await access.deleteUser({ name })).user,
  list: {
    key: 'users',
    items: ({ access }) => listAll(access.listUsers, {}),
  },
  manifest: {
    request: CreateUserRequestSchema,
    create: async ({ access }, user) => (await access.createUser({ user })).user,
    update: async ({ access }, user) => (await access.updateUser({ user })).user,
  },
  commands(on) {
    on('create')
      .argument('<name...>')
      .addOption(repeatedOption('--policy <name>', 'POLICY, or POLICY@ATESPACE for one atespace'))
      .addOption(repeatedOption('--oidc <identity>', 'ISSUER#SUBJECT of JWTs that are this user'))
      .addOption(repeatedOption('--certificate <uri>', 'the URI of client certificates that are this user'))
      .addHelpText('after', examples('create user alice --policy readwrite@shop'))
      .action(
        eachNamed<UserFlags>(user, 'created', async ({ client, flags }, metadata) => {
          const content = {
            policies: flags.policy?.map(parseAttachment),
            oidcIdentities: flags.oidc?.map(parseOidc),
            certificateUris: flags.certificate,
          };
          return (await client.access.createUser({ user: { metadata, ...content } })).user;
        }),
      );
  },
};
