import { useMutation } from '@tanstack/react-query';
import { type ReactNode, useEffect } from 'react';
import { api } from '../api/client.js';
import { messageOf } from '../api/failures.js';
import { signIn } from '../api/session.js';
import { Button, Field, Notice } from '../components/index.js';
import logo from './logo.svg';

async function tryToken(token: string): Promise<void> {
  // No header could hold anything else.
  if (!/^[ -~]+$/.test(token)) throw new Error('That is not a token. Copy it again, with nothing around it.');
  await api.access.whoAmI({}, { headers: { authorization: `Bearer ${token}` } });
  signIn(token);
}

export function SignIn({ why }: { why?: string }): ReactNode {
  const attempt = useMutation({ mutationFn: tryToken });
  const problem = attempt.error ? messageOf(attempt.error) : why;
  useEffect(() => {
    document.title = 'Sign in · Torpor';
  }, []);
  return (
    <main className="sign-in">
      <form
        className="card stack"
        method="post"
        onSubmit={(event) => {
          event.preventDefault();
          attempt.mutate(String(new FormData(event.currentTarget).get('token')).trim());
        }}
      >
        <img src={logo} alt="" width={40} height={40} />
        <h1>Sign in to Torpor</h1>
        <Field label="Token" name="token" type="password" required autoFocus />
        {problem && <Notice>{problem}</Notice>}
        <Button type="submit" variant="primary" busy={attempt.isPending}>
          Sign in
        </Button>
        <p className="muted">
          On Torpor's own machine, <code>torpor console</code> prints a link that signs you in. An
          administrator can make you a token with <code>torpor create token</code>.
        </p>
      </form>
    </main>
  );
}
