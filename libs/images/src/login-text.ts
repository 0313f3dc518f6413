import type { Login } from './allowed-registries.js';

export const basicAuthOf = ({ username, password }: Login): string =>
  Buffer.from(`${username}:${password}`).toString('base64');

/** A registry's answer may repeat what it was sent. The user name stays where it is part of an image's name. */
export function withoutLogin(text: string, login: Login | undefined): string {
  if (!login) return text;
  const username = login.username.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  return text
    .replaceAll(basicAuthOf(login), '***')
    .replaceAll(login.password, '***')
    .replace(new RegExp(`(?<![-\\w./])${username}(?![-\\w/])`, 'g'), '***');
}
